# The reference filesystem server.
packages: ["@modelcontextprotocol/server-filesystem"]
names: [secure-filesystem-server]
base_from_args: true
tools:
  # A file may come from anyone, as in a cloned repository.
  read_file: { effect: read, paths: [path], returns: [private, untrusted] }
  read_text_file: { effect: read, paths: [path], returns: [private, untrusted] }
  read_media_file: { effect: read, paths: [path], returns: [private, untrusted] }
  list_directory: { effect: read, paths: [path], returns: [private] }
  list_directory_with_sizes: { effect: read, paths: [path], returns: [private] }
  directory_tree: { effect: read, paths: [path], returns: [private] }
  search_files: { effect: read, paths: [path], returns: [private] }
  get_file_info: { effect: read, paths: [path], returns: [private] }
  read_multiple_files: { effect: read, paths: [paths], returns: [private, untrusted] }
  list_allowed_directories: { effect: read }
  create_directory: { effect: write, paths: [path], approval: none }
  write_file: { effect: write, paths: [path], approval: untrusted }
  # Its result is a diff, which shows the file.
  edit_file: { effect: write, paths: [path], approval: untrusted, returns: [private, untrusted] }
  move_file: { effect: write, paths: [source, destination] }
