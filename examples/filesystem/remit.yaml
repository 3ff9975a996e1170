# yaml-language-server: $schema=../../schema/remit.schema.json
version: 1
name: filesystem-example

servers:
  files:
    command: mcp-server-filesystem # from @modelcontextprotocol/server-filesystem
    args: [files] # the server itself would serve all of this folder
    tools:
      list_directory: { effect: read, paths: [path] }
      read_text_file: { effect: read, paths: [path] }

roles:
  reader: [files.*]

users:
  analyst-1: { roles: [reader] }

agents:
  summariser:
    steps:
      read:
        allow:
          files.*:
            args: { path: { under: files/reports } }
