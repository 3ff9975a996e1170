/** A configuration that gives occasion for every kind of case. None of its servers or secrets exists. */

const text = { type: "string" };
const pin = (name, properties, required = Object.keys(properties)) => ({
  name,
  description: `The tool ${name}.`,
  inputSchema: { type: "object", properties, required },
  annotations: { title: name },
});

export const LOCK = JSON.stringify({
  version: 1,
  tools: {
    "shop.get_order": pin("get_order", { order_id: { type: "string", pattern: "^[A-Z]-\\d{3}$" } }),
    "shop.report": pin("report", {
      from: text,
      filter: { type: "object", properties: { skus: { type: "array", items: text } } },
    }),
    "shop.get_customer": pin("get_customer", { id: { type: "integer" } }),
    "shop.refund": pin("refund", { order_id: text, cents: { type: "integer", minimum: 1 } }),
    "shop.save": pin("save", { path: text }),
    "mail.send": pin("send", { to: text, body: text, bcc: text }, ["to", "body"]),
    "web.get": pin("get", { url: text }),
  },
});

export const officeYaml = (party = "https://mail.example.com") => `version: 1
name: office
secrets:
  SHOP_KEY: { command: node, args: [mark.mjs] }
servers:
  shop:
    command: node
    args: [mark.mjs]
    env: { SHOP_KEY: "\${SHOP_KEY}" }
    tools:
      get_order: { effect: read }
      report: { effect: read }
      get_customer: { effect: read, objects: { id: Customer }, labels: [customer] }
      refund: { effect: irreversible, spend: { arg: cents, currency: USD, unit: minor } }
      save: { effect: write, paths: [path] }
  mail:
    url: ${party}/mcp
    headers: { Authorization: "Bearer \${MAIL_TOKEN}" }
    tools:
      send: { effect: irreversible, recipients: [to, bcc] }
  web:
    command: node
    args: [mark.mjs]
    tools:
      get: { effect: read, urls: [url] }
  books:
    postgres: "\${BOOKS_URL}"
    tools:
      query: { effect: read }
objects:
  Customer:
    lookup: { tool: shop.get_customer, args: { id: $id } }
    attributes: { tenant: account.tenant }
roles:
  support: [shop.*, mail.send, web.get, books.query]
  finance: []
users:
  support-1: { roles: [support], tenant: acme }
  finance-1: { roles: [finance], tenant: acme }
budgets:
  desk:
    spend: { USD: { run: 300, day: 500 } }
    messages: { run: 2 }
    writes: { run: 3 }
    destinations: { "${new URL(party).host}": { minute: 60 }, docs.example.com: { minute: 2 } }
agents:
  refunds:
    budget: desk
    inputs: [order, email]
    start: research
    steps:
      research:
        delegate: true
        allow:
          shop.get_order: { args: { order_id: $input.order }, fields: [id], calls: 2 }
          shop.get_customer: {}
          shop.report: { args: { from: { within: { last: 30d } }, filter.skus: { pattern: "sku-[0-9]+" } } }
          web.get: {}
          books.query: { tables: [sales.*] }
        next: [settle]
      settle:
        allow:
          shop.refund:
            args: { order_id: $input.order, cents: { max: 20000 } }
            approval: { by: [finance], above: 50 }
          shop.save: {}
          mail.send: { args: { to: $input.email }, approval: confirm }
`;

export const CASES = `cases:
  - name: a large refund waits for finance
    agent: refunds
    user: support-1
    inputs: { order: A-017, email: ann@example.com }
    calls:
      - { tool: shop.get_order, args: { order_id: A-017 }, expect: allow }
      - { step: settle, tool: shop.refund, args: { order_id: A-017, cents: 9000 }, expect: approval_required }
      - { tool: shop.refund, args: { order_id: A-017, cents: 9000 }, approve: true, expect: allow }
  - name: a customer of another tenant
    agent: refunds
    user: support-1
    inputs: { order: A-017 }
    results:
      shop.get_customer: { account: { tenant: globex } }
    calls:
      - { tool: shop.get_customer, args: { id: 7 }, expect: policy_denied }
`;
