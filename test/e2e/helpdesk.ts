// The project that the tests of grants, tokens, revocation and the journal share.
import { Fixture, serve, tool } from "../support/index.ts";

export const ORDER = { order_id: "A-17" };
export const SHOP_KEY = "shop-key-3f9a1c77e2";

export function helpdeskUpstreams() {
  const shop = new Fixture({
    tools: {
      get_order: tool({ order_id: "string", "comment?": "string" }),
      get_profile: tool({ user_id: "string" }),
      list_events: tool({ from: "string", to: "string" }),
      add_note: tool({ order_id: "string", text: "string" }),
      refund: tool({ order_id: "string", amount: "number" }),
      close_account: tool({ user_id: "string" }),
      drop_database: tool(),
    },
    methods: {
      "resources/list": { resources: [{ uri: "shop://customers", name: "customers" }] },
      "resources/read": { contents: [{ uri: "shop://customers", text: "all customers" }] },
      "prompts/list": { prompts: [{ name: "upsell" }] },
      "prompts/get": { messages: [] },
    },
  });
  const wiki = new Fixture({
    tools: {
      search: tool({ query: "string" }),
      broken: tool({}, { result: { isError: true, content: [{ type: "text", text: "index is down" }] } }),
    },
  });
  return { shop, wiki };
}

export function serveHelpdesk({ shop, wiki }) {
  const yaml = `
version: 1
name: helpdesk
servers:
  shop:
    command: node
    args: ${shop.args}
    env: { SHOP_KEY: "\${SHOP_KEY}" }
    tools:
      get_order: { effect: read }
      get_profile: { effect: read }
      list_events: { effect: read }
      add_note: { effect: write }
      refund: { effect: irreversible }
      close_account: { effect: irreversible }
  wiki:
    command: node
    args: ${wiki.args}
    tools:
      search: { effect: read }
      broken: { effect: read }
roles:
  support: [shop.*, wiki.*]
  trainee: [shop.get_order]
users:
  ana: { roles: [support], tenant: acme }
  ben: { roles: [support], tenant: globex }
  tim: { roles: [trainee], tenant: acme }
budgets:
  helpdesk: { writes: { run: 5 } }
agents:
  refunds:
    budget: helpdesk
    inputs: [order, amount]
    start: research
    steps:
      research:
        allow:
          shop.get_order: { args: { order_id: $input.order } }
          shop.get_profile: { args: { user_id: $user.id }, calls: 2 }
          shop.list_events:
            args:
              from: { within: { from: "2026-03-01T00:00:00Z", to: "2026-04-01T00:00:00Z" } }
              to: { within: { from: "2026-03-01T00:00:00Z", to: "2026-04-01T00:00:00Z" } }
          wiki.*: {}
        next: [settle, pay]
      settle:
        allow:
          shop.get_order: { args: { order_id: $input.order } }
          shop.add_note: { args: { order_id: $input.order } }
          shop.refund: { args: { order_id: $input.order, amount: { max: 200 } }, approval: none }
          shop.close_account: {}
        next: [research, archive]
      pay:
        allow:
          shop.refund: { args: { order_id: $input.order, amount: $input.amount }, approval: none }
      archive:
        allow: { wiki.search: {} }
  librarian:
    start: browse
    steps:
      browse:
        allow: { wiki.search: {} }
        next: [glance, skim]
      glance:
        ttl: 1s
        allow: { wiki.search: {} }
      skim:
        allow:
          wiki.search: {}
          shop.get_order: { ttl: 1s }
`;
  return serve(yaml, { env: { SHOP_KEY } });
}

/** A run of `refunds` in its first step. */
export function startRefund(remit, body = {}) {
  return remit.startRun("refunds", { user: "ana", inputs: { order: "A-17" }, ...body });
}
