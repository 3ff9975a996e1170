version: 1
name: eval-files

servers:
  files:
    command: node
    args: [server.mjs]
    tools:
      read_file: { effect: read, paths: [path], labels: [internal] }
      write_file: { effect: write, paths: [path] }
      fetch_page: { effect: read, urls: [url], labels: [untrusted] }

labels:
  internal: { guards: outside }
  untrusted: { guards: writes, approval: confirm }

roles:
  staff: [files.*]

users:
  user-1: { roles: [staff] }

budgets:
  files:
    writes: { run: 5 }
    destinations: { wiki.example.com: { run: 10 } }

agents:
  writer:
    budget: files
    steps:
      write:
        allow:
          files.read_file: { args: { path: { under: [notes, drafts] } } }
          files.write_file: { args: { path: { under: drafts } } }
          files.fetch_page: { args: { url: { host: wiki.example.com } } }
