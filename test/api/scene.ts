// A fresh run with a sub-agent, and a bearer for each kind of caller.
import { expect } from "vitest";
import { Signatory } from "../../src/broker/approvals/approver-keys.ts";
import { signDecision } from "../../src/broker/approvals/artifact.ts";
import { openSqliteStore } from "../../src/store/sqlite/open.ts";
import { addApprovers, Fixture, passphraseOf, type Remit, readPlan, serve, tool } from "../support/index.ts";

let ann: Signatory;

export async function serveShop() {
  const shop = new Fixture({ tools: { get: tool({ id: "string" }), refund: tool({ amount: "number" }) } });
  const remit = await serve(`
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
identity: { users: { corp: { issuer: "https://login.invalid", audience: api } } }
roles: { support: [shop.*] }
users: { ann: { roles: [support], tenant: acme } }
budgets: { desk: { spend: { USD: { run: 100 } }, writes: { run: 5 } } }
agents:
  clerk:
    budget: desk
    users: { asserted: true, roles: [] }
    inputs: [order]
    start: work
    steps: { work: { delegate: true, next: [work], allow: { shop.get: {}, shop.refund: { approval: confirm } } } }
  other:
    remote: true
    users: { asserted: true, roles: [] }
    start: work
    steps: { work: { allow: { shop.get: {} } } }
`);
  await addApprovers(remit, "ann");
  const store = await openSqliteStore(remit.project.state);
  ann = await Signatory.unlock(await store.approvers.current("ann"), passphraseOf("ann"));
  await store.close();
  return remit;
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
      auditor: await remit.token("--auditor"),
      approver: await remit.token("--approver", "ann"),
      foreignAgent: await remit.token("--agent", "clerk", "--tenant", "globex"),
      foreignOperator: await remit.token("--operator", "--tenant", "globex"),
      foreignAuditor: await remit.token("--auditor", "--tenant", "globex"),
      foreignApprover: await remit.token("--approver", "gus", "--tenant", "globex"),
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
    async sign() {
      const { plan, hash } = await this.park();
      return { plan, body: { signed: await signDecision(ann, hash, { verdict: "reject" }) } };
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
