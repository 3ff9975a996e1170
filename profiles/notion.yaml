# Notion's server. Its annotations follow the HTTP method, so they call two searches destructive.
packages: ["@notionhq/notion-mcp-server"]
names: [Notion API]
tools:
  API-get-self: { effect: read, returns: [private] }
  API-get-user: { effect: read, returns: [private] }
  API-get-users: { effect: read, returns: [private] }
  API-post-search: { effect: read, returns: [private, untrusted] }
  API-query-data-source: { effect: read, returns: [private, untrusted] }
  API-get-block-children: { effect: read, returns: [private, untrusted] }
  API-retrieve-a-block: { effect: read, returns: [private, untrusted] }
  API-retrieve-a-page: { effect: read, returns: [private, untrusted] }
  API-retrieve-a-page-property: { effect: read, returns: [private, untrusted] }
  API-retrieve-page-markdown: { effect: read, returns: [private, untrusted] }
  API-retrieve-a-comment: { effect: read, returns: [private, untrusted] }
  API-retrieve-a-data-source: { effect: read, returns: [private, untrusted] }
  API-retrieve-a-database: { effect: read, returns: [private, untrusted] }
  API-list-data-source-templates: { effect: read, returns: [private, untrusted] }
  API-post-page: { effect: write }
  API-patch-page: { effect: write }
  API-move-page: { effect: write }
  API-update-page-markdown: { effect: write }
  API-patch-block-children: { effect: write }
  API-update-a-block: { effect: write }
  API-create-a-data-source: { effect: write }
  # It goes to the trash, with all that is nested in it.
  API-delete-a-block: { effect: write, approval: confirm }
  # A comment notifies people, and a removed property takes its values with it.
  API-create-a-comment: { effect: irreversible }
  API-update-a-data-source: { effect: irreversible }
