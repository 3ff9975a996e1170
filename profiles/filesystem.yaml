# The reference filesystem server.
packages: ["@modelcontextprotocol/server-filesystem"]
names: [secure-filesystem-server]
base_from_args: true
tools:
  read_file: { effect: read, paths: [path], returns: [private] }
  read_text_file: { effect: read, paths: [path], returns: [private] }
  read_media_file: { effect: read, paths: [path], returns: [private] }
  list_directory: { effect: read, paths: [path], returns: [private] }
  list_directory_with_sizes: { effect: read, paths: [path], returns: [private] }
  directory_tree: { effect: read, paths: [path], returns: [private] }
  search_files: { effect: read, paths: [path], returns: [private] }
  get_file_info: { effect: read, paths: [path], returns: [private] }
  read_multiple_files: { effect: read, paths: [paths], returns: [private] }
  list_allowed_directories: { effect: read }
  create_directory: { effect: write, paths: [path], approval: none }
  write_file: { effect: write, paths: [path] }
  # Its result is a diff, which shows the file.
  edit_file: { effect: write, paths: [path], returns: [private] }
  move_file: { effect: write, paths: [source, destination] }
