# yaml-language-server: $schema=../../schema/remit.schema.json
version: 1
name: ai-sdk-example

servers:
  shop:
    command: node
    args: [../shop/shop.mjs]
    env: { SHOP_KEY: "${SHOP_KEY}" }
    tools:
      get_order: { effect: read }
      add_note: { effect: write }
      refund: { effect: irreversible, spend: { arg: amount, currency: USD } }

roles:
  support: [shop.*]

users:
  support-1: { roles: [support] }

budgets:
  helpdesk:
    spend: { USD: { run: 200 } }
    writes: { run: 5 }

agents:
  refunds:
    budget: helpdesk
    inputs: [order]
    start: research
    steps:
      research:
        allow:
          shop.get_order:
            args: { order_id: $input.order }
            fields: [id, status, total]
        next: [settle]
      settle:
        allow:
          shop.add_note:
            args: { order_id: $input.order }
          shop.refund:
            args: { order_id: $input.order }
            approval: confirm
