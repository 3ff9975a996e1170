# The reference knowledge-graph server.
packages: ["@modelcontextprotocol/server-memory"]
names: [memory-server]
tools:
  read_graph: { effect: read, returns: [private] }
  search_nodes: { effect: read, returns: [private] }
  open_nodes: { effect: read, returns: [private] }
  # These only add to the model's own notes.
  create_entities: { effect: write, approval: none }
  create_relations: { effect: write, approval: none }
  add_observations: { effect: write, approval: none }
  delete_entities: { effect: write }
  delete_observations: { effect: write }
  delete_relations: { effect: write }
