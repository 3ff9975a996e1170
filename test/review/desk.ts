// One file with every kind of server, and edits of it.
import { expect } from "vitest";
import { Fixture, tool } from "../support/index.ts";

export const shopTools = {
  get_order: tool({ order_id: "string" }),
  refund: tool({ order_id: "string", amount: "number", "note?": "string" }),
  send: tool({ to: "string", text: "string", "cc?": "string", "bcc?": "string" }),
  export_all: tool(),
};
export const shop = new Fixture({ tools: shopTools });

export const desk = `version: 1
name: desk
secrets:
  CRM_KEY: { env: CRM_KEY }
servers:
  shop:
    command: node
    args: ${shop.args}
    resources: ["shop://*", "shop://pay/*"]
    tools:
      get_order: { effect: read, labels: [customer] }
      refund: { effect: irreversible, spend: { arg: amount, currency: USD } }
      send: { effect: write, recipients: [to, cc], accepts: [customer] }
  db:
    postgres: "\${DB_URL}"
    table_labels: { public.people.email: [personal] }
    tools: { query: { effect: read } }
  crm:
    http: https://crm.example.com/v1
    headers: { Authorization: "Bearer \${CRM_KEY}" }
    redirects: [files.example.com]
    tools:
      credit:
        effect: write
        request: { method: POST, path: /credits, body: { type: object, properties: { amount: { type: number } } } }
  web:
    fetch: { destinations: [docs.example.com] }
    accepts: [personal]
roles:
  support: [shop.*, db.*, crm.*, web.*]
  finance: []
users:
  ann: { roles: [support], tenant: acme }
  bob: { roles: [finance], tenant: acme }
budgets:
  desk:
    spend: { USD: { run: 200, day: 2000 } }
    messages: { run: 2, hour: 50 }
    writes: { run: 5 }
    destinations: { "*.example.com": { minute: 60 }, crm.example.com: { minute: 5 } }
agents:
  refunds:
    budget: desk
    inputs: [order, email]
    start: research
    steps:
      research:
        next: [settle]
        allow:
          shop.get_order: { args: { order_id: $input.order } }
      settle:
        delegate: true
        allow:
          shop.refund: { args: { order_id: $input.order, amount: { max: 40 } }, calls: 2, approval: { by: [finance] } }
          shop.send: { args: { to: $input.email } }
  analyst:
    budget: desk
    inputs: [region]
    steps:
      ask:
        allow:
          db.query:
            tables: [public.people, public.orders]
            columns: { public.people: [id, email] }
            where: { public.orders: { tenant: $user.tenant } }
            scan: 1000
          web.fetch: {}
          crm.credit: {}
          shop.resource:shop://*: {}
          shop.resource:shop://pay/*: { calls: 1 }
`;

/** `edited(from, to, from, to, …)`. Each `from` must be there. */
export function edited(...pairs: string[]) {
  let text = desk;
  for (let index = 0; index < pairs.length; index += 2) {
    expect(text).toContain(pairs[index]);
    text = text.replace(pairs[index], () => pairs[index + 1]);
  }
  return text;
}

export const lock = JSON.stringify({
  version: 1,
  tools: Object.fromEntries(
    Object.entries(shopTools).map(([name, { inputSchema }]) => [`shop.${name}`, { name, inputSchema }]),
  ),
});

/** Markup for Markdown, Mermaid and SARIF, and an order for the terminal. */
export const HOSTILE = '"]) [x](https://e.example) <b>@all {0} \u001b[2J';
