// A fresh run with a sub-agent, and a bearer for each kind of caller.
import { expect } from "vitest";
import { Fixture, type Remit, readPlan, serve, tool } from "../support/index.ts";

export function serveShop() {
  const shop = new Fixture({ tools: { get: tool({ id: "string" }), refund: tool({ amount: "number" }) } });
  return serve(`
version: 1
name: api
servers:
  shop:
    command: node
    args: ${shop.args}
    labels: [customer]
    tools:
      get: { effect: read }
      refund: { effect: irreversible, spend: { arg: amount, currency: USD } }
roles: { support: [shop.*] }
users: { ann: { roles: [support], tenant: acme } }
budgets: { desk: { spend: { USD: { run: 100 } }, writes: { run: 5 } } }
agents:
  clerk:
    budget: desk
    inputs: [order]
    start: work
    steps: { work: { delegate: true, next: [work], allow: { shop.get: {}, shop.refund: { approval: confirm } } } }
  other:
    start: work
    steps: { work: { allow: { shop.get: {} } } }
`);
}

export type Scene = Awaited<ReturnType<typeof setScene>>;

export async function setScene(remit: Remit) {
  const start = () => remit.startRun("clerk", { user: "ann", purpose: "A refund", inputs: { order: "A" } });
  const created = async (pending) => {
    const { status, text, body } = await pending;
    expect(status, text).toBe(201);
    return body;
  };
  const ended = await start();
  const [parent, otherRun] = await Promise.all([remit.renew(ended), start()]);
  const manifest = { objective: "Look", done_when: "Found", allow: { "shop.get": {} } };
  const delegate = () =>
    created(remit.asAgent("clerk", `POST /v1/grants/${parent.grant}/delegations`, manifest));
  const child = await delegate();
  const agent = await remit.credential("clerk");
  const signatureOf = (token) => token.slice(token.lastIndexOf("."));

  return {
    parent,
    child,
    bearers: {
      nobody: undefined,
      forger: agent.replace(signatureOf(agent), signatureOf(parent.token)),
      agent,
      otherAgent: await remit.credential("other"),
      operator: await remit.operatorCredential(),
      parent: parent.token,
      child: child.token,
      otherRun: otherRun.token,
      ended: ended.token,
    },
    async park() {
      await remit.call(parent, "shop__get", { id: "A" });
      const { refusal } = await remit.call(parent, "shop__refund", { amount: 5 });
      const { plan, hash } = await readPlan(remit, parent, refusal.plan);
      return { plan, hash };
    },
    async finishedChild() {
      const { grant, token } = await delegate();
      return created(remit.request(`POST /v1/grants/${grant}/artifact`, { token, body: { found: 1 } }));
    },
    async revoke() {
      return created(remit.asOperator("POST /v1/revocations", { kind: "run", id: (await start()).run }));
    },
  };
}
