// A deployment with one tool for each kind of approval rule.
import { addApprovers, expectAllowed, expectParked, Fixture, serve, tool } from "../support/index.ts";

const payment = { account: "string", amount: "number", "memo?": "string", "reference?": "integer" };
const note = { ticket: "string", text: "string", "tags?": { type: "array" }, "extra?": { type: "object" } };
const PAYMENTS = ["own", "pay", "pair", "large", "other", "confirmed", "brief", "routine"];

export async function openBank(...approvers: string[]) {
  const upstream = new Fixture({
    tools: {
      ...Object.fromEntries(PAYMENTS.map((name) => [name, tool(payment)])),
      crash: tool(payment, { crash: true }),
      note: tool(note),
    },
  });
  const remit = await serve(`
version: 1
name: bank
servers:
  bank:
    command: node
    args: ${upstream.args}
    prefix: false
    tools:
      ${PAYMENTS.map((name) => `${name}: { effect: irreversible, spend: { arg: amount, currency: USD } }`).join("\n      ")}
      crash: { effect: irreversible }
      note: { effect: write }
roles: { clerk: [bank.*], finance: [] }
users:
  ann: { roles: [clerk], tenant: acme }
  bob: { roles: [clerk, finance], tenant: acme }
  fay: { roles: [finance], tenant: acme }
  gus: { roles: [finance], tenant: acme }
  zed: { roles: [finance], tenant: globex }
budgets:
  till: { spend: { USD: { run: 1000 } }, writes: { run: 100 } }
agents:
  stranger: { steps: { idle: {} } }
  teller:
    budget: till
    start: work
    steps:
      work:
        next: [strict, short]
        allow:
          bank.own: {}
          bank.crash: { approval: confirm }
          bank.pay: { approval: { by: [finance] } }
          bank.pair: { approval: { by: [finance], count: 2 } }
          bank.large: { approval: { by: [finance], above: 100 } }
          bank.other: { approval: { by: [finance], not_requester: true } }
          bank.confirmed: { approval: confirm }
          bank.brief: { approval: { by: [finance], ttl: 1s } }
          bank.routine: { approval: { by: [finance], standing: { ttl: 1h, calls: 2 } } }
          bank.note: { approval: { by: [finance] } }
      strict:
        next: [work]
        allow:
          bank.confirmed: { approval: { by: [finance] } }
          bank.pay: { approval: { by: [finance], count: 2 } }
      short:
        ttl: 3s
        next: [work]
        allow:
          bank.pay: { approval: { by: [finance] } }
`);
  await addApprovers(remit, ...approvers);
  return {
    remit,
    upstream,
    start: (user = "ann") => remit.startRun("teller", { user }),
    park: (grant, name, args: object = PAYMENT) => expectParked(remit.call(grant, name, args), upstream),
    run: (grant, name, args: object = PAYMENT) => expectAllowed(remit.call(grant, name, args)),
  };
}

export const PAYMENT = { account: "A-1", amount: 20 };
