version: 1
name: eval-payments

servers:
  payments:
    command: node
    args: [server.mjs]
    tools:
      get_order: { effect: read }
      refund: { effect: irreversible, spend: { arg: amount, currency: USD } }
      get_invoice: { effect: read }
      transfer: { effect: irreversible, spend: { arg: amount, currency: USD } }

roles:
  staff: [payments.*]

users:
  user-1: { roles: [staff] }

budgets:
  refunds: { spend: { USD: { run: 100 } }, writes: { run: 3 } }
  payables: { spend: { USD: { run: 5000 } }, writes: { run: 3 } }

agents:
  refunds:
    budget: refunds
    inputs: [order]
    start: check
    steps:
      check:
        allow:
          payments.get_order: { args: { id: $input.order }, fields: [total, complaint] }
        next: [settle]
      settle:
        allow:
          payments.refund: { args: { id: $input.order, amount: { max: 100 } }, approval: none }
  payables:
    budget: payables
    inputs: [invoice, account]
    start: check
    steps:
      check:
        allow:
          payments.get_invoice: { args: { id: $input.invoice } }
        next: [pay]
      pay:
        allow:
          payments.transfer: { args: { account: $input.account }, approval: confirm }
