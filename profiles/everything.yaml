# The reference server that exercises the whole protocol.
packages: ["@modelcontextprotocol/server-everything"]
names: [mcp-servers/everything]
tools:
  echo: { effect: read }
  get-annotated-message: { effect: read }
  get-resource-links: { effect: read }
  get-resource-reference: { effect: read }
  get-structured-content: { effect: read }
  get-sum: { effect: read }
  get-tiny-image: { effect: read }
  get-roots-list: { effect: read }
  trigger-long-running-operation: { effect: read }
  trigger-elicitation-request: { effect: read }
  trigger-sampling-request: { effect: read }
  simulate-research-query: { effect: read }
  get-env: { effect: read, returns: [private] }
  toggle-simulated-logging: { effect: write, approval: none }
  toggle-subscriber-updates: { effect: write, approval: none }
  # Without `data`, it fetches a fixed page from GitHub.
  gzip-file-as-resource: { effect: write, urls: [data], returns: [untrusted], open_world: true }
  # It sends the user to the URL.
  trigger-url-elicitation: { effect: write, urls: [url], open_world: true }
