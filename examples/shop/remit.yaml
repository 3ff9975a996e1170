# yaml-language-server: $schema=../../schema/remit.schema.json
version: 1
name: shop-example

servers:
  shop:
    command: node
    args: [shop.mjs]
    env: { SHOP_KEY: "${SHOP_KEY}" } # the agent never holds this
    labels: [customer] # what it returns goes only where that is accepted
    tools:
      get_order: { effect: read }
      add_note: { effect: write }
      refund:
        effect: irreversible
        spend: { arg: amount, currency: USD }
        preview: # an approval is void if the order changes
          tool: get_order
          ids: id
          versions: version
          send: { versions: expected_version }
  web:
    command: node
    args: [web.mjs]
    tools:
      search: { effect: read, open_world: true }

roles:
  support: [shop.*, web.search]
  finance: [] # approves, and calls nothing

users:
  support-1: { roles: [support], tenant: acme }
  finance-1: { roles: [finance], tenant: acme }

budgets:
  helpdesk:
    spend: { USD: { run: 300, day: 2000 } }
    writes: { run: 5 }

agents:
  refunds:
    budget: helpdesk
    inputs: [order] # from the orchestrator, never the model
    start: research
    steps:
      research:
        allow:
          shop.get_order:
            args: { order_id: $input.order }
            fields: [id, status, total, notes]
            calls: 10
        next: [enquire, settle]
      enquire:
        delegate: true # may start sub-agents
        allow:
          web.search: {}
        next: [settle]
      settle:
        allow:
          shop.add_note:
            args: { order_id: $input.order }
          shop.refund:
            args: { order_id: $input.order, amount: { max: 200 } }
            approval: { by: [finance], above: 100 }
