# yaml-language-server: $schema=../../schema/remit.schema.json
version: 1
name: support-desk-example

servers:
  tickets:
    command: node
    args: [tickets.mjs]
    tools:
      get_ticket: { effect: read }
  db:
    postgres: "${DATABASE_URL}" # the agent never holds this
    table_labels:
      desk.customers: [customer]
    tools:
      query: { effect: read }
  billing:
    http: http://127.0.0.1:7421/v1
    headers: { Authorization: "Bearer ${BILLING_KEY}" } # nor this
    openapi: billing.yaml
    labels: [customer]
    tools:
      listInvoices: { effect: read } # the document's other operation is no tool
  web:
    fetch: { destinations: ["127.0.0.1:7422"] }
    tools:
      fetch: { effect: read }

labels:
  customer: { guards: outside } # it may move between these systems, and no further

roles:
  support: [tickets.*, db.*, billing.*, web.*]

users:
  support-1: { roles: [support] }

budgets:
  desk:
    destinations:
      "127.0.0.1:7421": { minute: 60 }
      "127.0.0.1:7422": { minute: 60 }

agents:
  support:
    budget: desk
    inputs: [ticket, customer]
    steps:
      answer:
        allow:
          tickets.get_ticket:
            args: { id: $input.ticket }
          db.query:
            tables: [desk.customers]
            where:
              desk.customers: { id: $input.customer }
          billing.listInvoices:
            args: { customer: $input.customer }
          web.fetch: {}

assertions:
  - { label: customer, never_reaches: outside }
