version: 1
name: retail

servers:
  retail:
    command: node
    args: [store.mjs]
    prefix: false
    isolation: shared
    tools:
      find_user_id_by_email:
        effect: read
        finds: { type: Customer, id: user_id }
      list_orders:
        effect: read
        objects: { user_id: Customer }
        finds: { type: Order, in: orders, id: order_id }
      get_order_details:
        effect: read
        objects: { order_id: Order }
      get_payment_method: # no step allows it: only Remit calls it
        effect: read
        objects: { payment_method_id: PaymentMethod }
      modify_pending_order_payment:
        effect: write
        objects: { order_id: Order, payment_method_id: PaymentMethod }

objects:
  Customer:
    attributes: { owner: $id }
  Order:
    lookup: { tool: retail.get_order_details, args: { order_id: $id } }
    attributes: { owner: user_id, state: status }
    summary: [status, item]
  PaymentMethod:
    lookup: { tool: retail.get_payment_method, args: { payment_method_id: $id } }
    attributes: { owner: user_id }

policies:
  user: [ownership.cedar]

roles:
  customer: [retail.*]

budgets:
  retail:
    writes: { run: 20 }

agents:
  support:
    budget: retail
    users: { asserted: true, roles: [customer] } # the orchestrator names the customer who has signed in
    start: browse
    steps:
      browse:
        allow:
          retail.find_user_id_by_email: {}
          retail.list_orders: { view: summary }
          retail.get_order_details: {}
        next: [change]
      change:
        allow:
          retail.modify_pending_order_payment:
            args: { order_id: $found.Order } # only an order that this run was shown
            approval: confirm
