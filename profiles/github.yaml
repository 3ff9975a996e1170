# The reference GitHub server. It has no annotations, and its `path` arguments are not local files.
packages: ["@modelcontextprotocol/server-github"]
names: [github-mcp-server]
tools:
  get_file_contents: { effect: read, returns: [private, untrusted] }
  list_commits: { effect: read, returns: [private, untrusted] }
  search_code: { effect: read, returns: [private, untrusted] }
  search_repositories: { effect: read, returns: [private, untrusted] }
  list_issues: { effect: read, returns: [private, untrusted] }
  get_issue: { effect: read, returns: [private, untrusted] }
  search_issues: { effect: read, returns: [private, untrusted] }
  list_pull_requests: { effect: read, returns: [private, untrusted] }
  get_pull_request: { effect: read, returns: [private, untrusted] }
  get_pull_request_files: { effect: read, returns: [private, untrusted] }
  get_pull_request_status: { effect: read, returns: [private, untrusted] }
  get_pull_request_comments: { effect: read, returns: [private, untrusted] }
  get_pull_request_reviews: { effect: read, returns: [private, untrusted] }
  search_users: { effect: read, returns: [untrusted] }
  # A new branch changes nothing that exists, and a short name says little.
  create_branch:
    effect: write
    approval: none
    open_world: true
    harmless: { branch: { pattern: "[a-z0-9/._-]{1,40}" } }
  create_or_update_file: { effect: write, open_world: true }
  push_files: { effect: write, open_world: true }
  update_pull_request_branch: { effect: write, open_world: true }
  update_issue: { effect: write, open_world: true }
  create_repository: { effect: write, open_world: true }
  fork_repository: { effect: write, open_world: true }
  # People are notified at once, or the code ships.
  create_issue: { effect: irreversible, open_world: true }
  add_issue_comment: { effect: irreversible, open_world: true }
  create_pull_request: { effect: irreversible, open_world: true }
  create_pull_request_review: { effect: irreversible, open_world: true }
  merge_pull_request: { effect: irreversible, open_world: true }
