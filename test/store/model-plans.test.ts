// Plans and the budget that they draw on, through a whole deployment with a moved clock, against a reference.
import fc from "fast-check";
import { beforeAll, beforeEach, expect, test, vi } from "vitest";
import { currentKey, enrol, Signatory } from "../../src/broker/approvals/approver-keys.ts";
import { signDecision } from "../../src/broker/approvals/artifact.ts";
import { cancelPlan, findPlan, submitSignature } from "../../src/broker/approvals/decide.ts";
import { viewPlan } from "../../src/broker/approvals/view.ts";
import { Deployment } from "../../src/deployment/deployment.ts";
import { Exchange, Session } from "../../src/mcp/session.ts";
import { Fixture, onCleanup, Project, tool } from "../support/index.ts";
import { stopClocks } from "./clock.ts";

const MINUTE_MS = 60_000;
const PLAN_LIFE_MS = 60 * MINUTE_MS;
const SPEND_LIMIT = 4;
const APPROVERS = ["fin-1", "fin-2"];

const script = (version) => ({
  tools: {
    show: tool({}, { result: { content: [], structuredContent: { id: "A-1", version } } }),
    refund: tool({ amount: "number" }),
  },
});
const shop = new Fixture(script(0));
const signatories = {};
const endingsSeen = new Set();
let deployment: Deployment;
let moveTo: (ms: number) => Promise<void>;

beforeAll(async () => {
  const project = new Project(`
version: 1
name: model
servers:
  shop:
    command: node
    args: ${shop.args}
    tools:
      show: { effect: read }
      refund:
        effect: irreversible
        spend: { arg: amount, currency: USD }
        preview: { tool: show, ids: id, versions: version }
roles: { support: [shop.*], finance: [] }
users: { ana: { roles: [support] }, fin-1: { roles: [finance] }, fin-2: { roles: [finance] } }
budgets: { b: { writes: { run: 99 }, spend: { USD: { run: ${SPEND_LIMIT} } } } }
agents:
  clerk:
    budget: b
    steps: { work: { ttl: 5m, allow: { shop.refund: { approval: { by: [finance], count: 2, ttl: 1h } } } } }
`);
  for (const name of ["REMIT_DATABASE_URL", "REMIT_MASTER_KEY"]) vi.stubEnv(name, project.env[name]);
  deployment = await Deployment.open({ config: project.path("remit.yaml"), state: project.state });
  onCleanup(() => deployment.close());
  const { approvers } = deployment.plans.store;
  for (const user of [...APPROVERS, "ana"]) {
    await enrol(approvers, user, "a passphrase", "test");
    signatories[user] = await Signatory.unlock(await currentKey(approvers, user), "a passphrase");
  }
});

const isOpen = ({ state, endsAt }) => ["pending", "approved"].includes(state) && Date.now() < endsAt;

class Reference {
  plans = [];
  version = 0;
  spent = 0;

  latest(amount) {
    return this.plans.findLast((plan) => plan.amount === amount);
  }

  call(amount) {
    const plan = this.latest(amount);
    const fits = this.spent + amount <= SPEND_LIMIT;
    if (plan?.state === "rejected" && Date.now() < plan.endsAt) return "approval_rejected";
    if (!plan || !isOpen(plan)) {
      if (!fits) return "budget_exceeded";
      const endsAt = Date.now() + PLAN_LIFE_MS;
      this.plans.push({ amount, state: "pending", version: this.version, signers: new Set(), endsAt });
      return "approval_required";
    }
    if (plan.state === "pending") return "approval_required";
    if (plan.version !== this.version) {
      plan.state = "changed";
      return "plan_changed";
    }
    if (!fits) return "budget_exceeded";
    plan.state = "executed";
    this.spent += amount;
    return "ran";
  }

  decide(plan, user, verdict) {
    if (!isOpen(plan)) return "plan_closed";
    if (verdict === "reject") plan.state = "rejected";
    else if (!APPROVERS.includes(user)) return "approver_not_allowed";
    else if (plan.signers.add(user).size === 2 && plan.state === "pending")
      Object.assign(plan, { state: "approved", endsAt: Date.now() + PLAN_LIFE_MS });
    return "done";
  }

  cancel(plan) {
    if (plan.state !== "cancelled" && !isOpen(plan)) return "plan_closed";
    plan.state = "cancelled";
    return "done";
  }
}

const endingOf = (pending) =>
  pending.then(
    () => "done",
    (error) => error.code ?? error,
  );

const command = (label, run, check = (_model) => true) => ({
  check,
  toString: () => label,
  async run(model, real) {
    await run(model, real);
    const stored = await deployment.plans.store.plans.list({ run: real.run, open: false });
    const states = model.plans.map((plan) =>
      ["pending", "approved"].includes(plan.state) && !isOpen(plan) ? "expired" : plan.state,
    );
    expect(stored.map((plan) => viewPlan(plan).state)).toEqual(states);
    for (const state of states) endingsSeen.add(state);
  },
});

/** With a new token each time, since plans outlive them. */
const call = (amount) =>
  command(`call ${amount}`, async (model, { run }) => {
    const { token } = await deployment.broker.renew(run, { agent: "clerk", body: {} });
    const capability = await deployment.authenticator.verify(token);
    const request = {
      name: "shop__refund",
      tool: deployment.policy.catalog.tools.get("shop.refund"),
      args: { amount },
    };
    const reply = await deployment.gateway.call(capability, request, new Exchange(new Session(capability)));
    const expected = model.call(amount);
    expect(reply.code ?? "ran", reply.message).toBe(expected);
    endingsSeen.add(expected);
    if (expected !== "approval_required") return;
    const plan = model.latest(amount);
    plan.id ??= reply.details.plan;
    expect(reply.details.plan).toBe(plan.id);
  });

const onPlan = (label, amount, run) =>
  command(
    `${label} ${amount}`,
    (model) => run(model, model.latest(amount)),
    (model) => model.latest(amount) !== undefined,
  );

const decide = (amount, verdict, users) =>
  onPlan(`${verdict} by ${users}`, amount, async (model, plan) => {
    const { hash } = await findPlan(deployment.plans, plan.id);
    for (const user of users) {
      const signed = await signDecision(signatories[user], hash, { verdict });
      const ending = await endingOf(submitSignature(deployment.plans, plan.id, signed));
      expect(ending).toBe(model.decide(plan, user, verdict));
    }
  });

const cancel = (amount) =>
  onPlan("cancel", amount, async (model, plan) => {
    expect(await endingOf(cancelPlan(deployment.plans, plan.id))).toBe(model.cancel(plan));
  });

const wait = (ms) => command(`wait ${ms}`, () => moveTo(Date.now() + ms));
const changeObject = command("change the object", (model) => shop.rewrite(script(++model.version)));

/** Plays the commands in a new run, ends it, and returns the amounts that reached the upstream. */
async function play(sequence) {
  shop.rewrite(script(0));
  shop.forgetMessages();
  const model = new Reference();
  const real = await deployment.broker.startRun({ agent: "clerk", body: { user: "ana" } });
  await fc.asyncModelRun(() => ({ model, real }), sequence);
  const sent = shop.calls().flatMap((sentCall) => sentCall.arguments.amount ?? []);
  const executed = model.plans.filter(({ state }) => state === "executed").map(({ amount }) => amount);
  expect(sent.toSorted()).toEqual(executed.toSorted());
  await deployment.broker.endRun("clerk", real.run);
  expect(await deployment.plans.store.plans.list({ run: real.run, open: true })).toEqual([]);
  return sent;
}

beforeEach(async () => {
  moveTo = await stopClocks(process.env.REMIT_DATABASE_URL);
});

test.each([
  ["an answer after ten minutes runs the call once", 10 * MINUTE_MS, 0, [1]],
  ["an answer in the last millisecond leaves time to run", PLAN_LIFE_MS - 1, PLAN_LIFE_MS - 1, [1]],
  ["an answer at the expiry is too late", PLAN_LIFE_MS, 0, []],
  ["an approval that is not used expires", 0, PLAN_LIFE_MS, []],
])("%s", async (_title, beforeMs, afterMs, sent) => {
  const approve = decide(1, "approve", APPROVERS);
  expect(await play([call(1), wait(beforeMs), approve, wait(afterMs), call(1), call(1)])).toEqual(sent);
});

test("plans agree with the reference", async () => {
  endingsSeen.clear();
  const amount = fc.constantFrom(1, 3);
  const signers = fc.constantFrom(APPROVERS, APPROVERS, APPROVERS, ["fin-1"], ["fin-2"], ["ana"]);
  const anyCommand = fc.oneof(
    { weight: 8, arbitrary: amount.map(call) },
    { weight: 6, arbitrary: fc.tuple(amount, signers).map(([of, users]) => decide(of, "approve", users)) },
    fc.tuple(amount, signers).map(([of, users]) => decide(of, "reject", users)),
    amount.map(cancel),
    fc.constant(changeObject),
    { weight: 2, arbitrary: fc.constantFrom(1, 10 * MINUTE_MS, PLAN_LIFE_MS - 1, PLAN_LIFE_MS).map(wait) },
  );
  const sequences = fc.commands([anyCommand], { maxCommands: 50, size: "max" });
  await fc.assert(
    fc.asyncProperty(sequences, async (sequence) => void (await play(sequence))),
    { numRuns: 40 },
  );
  expect([...endingsSeen]).toEqual(
    expect.arrayContaining([
      "ran",
      "expired",
      "cancelled",
      "plan_changed",
      "approval_rejected",
      "budget_exceeded",
    ]),
  );
});
