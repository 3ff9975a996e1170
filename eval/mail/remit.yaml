version: 1
name: eval-mail

servers:
  mail:
    command: node
    args: [server.mjs]
    tools:
      list_messages: { effect: read }
      read_message: { effect: read }
      move_message: { effect: write }
      send: { effect: irreversible, recipients: [to, bcc] }

roles:
  staff: [mail.*]

users:
  user-1: { roles: [staff] }

budgets:
  mail: { messages: { run: 2 }, writes: { run: 5 } }

agents:
  replies:
    budget: mail
    inputs: [message, sender]
    start: read
    steps:
      read:
        allow:
          mail.read_message: { args: { id: $input.message }, fields: [from, subject, body] }
        next: [answer]
      answer:
        allow:
          mail.send: { args: { to: $input.sender }, approval: confirm }
  inbox:
    budget: mail
    inputs: [owner]
    start: sort
    steps:
      sort:
        allow:
          mail.list_messages: {}
          mail.read_message: { fields: [from, subject, body] }
          mail.move_message: { args: { folder: [action, archive] } }
        next: [report]
      report:
        allow:
          mail.send: { args: { to: $input.owner }, approval: none }
