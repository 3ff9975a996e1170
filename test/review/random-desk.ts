// Random configurations of one small desk, and random runs of it through the real pipeline.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { RequestError } from "../../src/model/request-error.ts";
import { open, RefusalError } from "../../src/sdk/index.ts";
import { tempFolder } from "../support/resources.ts";

const pick = fc.constantFrom;
const maybe = (...values) => pick(undefined, ...values);
const limit = (low, high) =>
  pick({ run: high }, { run: low }, { day: high }, { run: high, day: low }, { day: low, per: "user" });
const calls = maybe(1, 2);

/** Each knob is one place in the file, so that two files can differ in just one. */
export const KNOBS = {
  spend: limit(25, 100),
  writes: limit(3, 30),
  messages: limit(2, 30),
  irreversible: maybe({ run: 1 }, { day: 3 }),
  role: pick(["shop.*", "mail.*"], ["shop.*", "mail.*"], ["shop.*", "mail.send"], ["shop.get", "mail.*"]),
  shopLabels: pick(["customer"], []),
  guards: pick("all", "outside", "writes"),
  labelApproval: maybe("confirm"),
  mailAccepts: pick([], ["card"], [{ label: "card", args: { to: { domain: "example.com" } } }]),
  openWorld: fc.boolean(),
  recipients: pick(["to", "cc"], ["to"]),
  refundEffect: pick("irreversible", "write"),
  price: pick(1, 9),
  next: pick(["act"], ["act"], ["act"], []),
  back: pick(["look"], []),
  delegate: fc.boolean(),
  getId: maybe("$input.order", ["A", "B"], { pattern: "[AC]" }),
  getCalls: calls,
  earlyRefund: maybe({ approval: "none", calls: 1, args: { amount: 5 } }, { preview: "only" }),
  amount: maybe({ max: 5 }, { max: 20 }, [5, 20], { min: 10 }),
  refundCalls: calls,
  approval: pick("none", "none", "confirm", { above: 10 }, undefined),
  to: maybe({ domain: "example.com" }, "ann@example.com"),
  cc: maybe({ domain: "example.com", optional: true }),
  free: maybe(["cc"]),
  sendCalls: calls,
  flow: maybe("confirm", "none"),
  search: maybe({}, {}),
};

function fileOf(knobs) {
  const { spend, writes, messages, irreversible, to, cc } = knobs;
  const hasCustomer = knobs.shopLabels.length > 0;
  return {
    version: 1,
    name: "desk",
    servers: {
      shop: {
        functions: true,
        labels: knobs.shopLabels,
        tools: {
          get: { effect: "read", labels: ["card"], spend: { amount: knobs.price, currency: "USD" } },
          refund: { effect: knobs.refundEffect, spend: { arg: "amount", currency: "USD" } },
        },
      },
      mail: {
        functions: true,
        accepts: [...knobs.mailAccepts, ...(hasCustomer && knobs.mailAccepts.length > 0 ? ["customer"] : [])],
        tools: {
          send: { effect: "write", recipients: knobs.recipients },
          search: { effect: "read", open_world: knobs.openWorld },
        },
      },
    },
    labels: { card: { guards: knobs.guards, approval: knobs.labelApproval } },
    roles: { staff: knobs.role },
    users: { ann: { roles: ["staff"] }, bob: { roles: ["staff"] } },
    budgets: { desk: { spend: { USD: spend }, writes, messages, irreversible } },
    agents: {
      clerk: {
        budget: "desk",
        inputs: ["order"],
        start: "look",
        steps: {
          look: {
            next: knobs.next,
            allow: {
              "shop.get": { args: knobs.getId && { id: knobs.getId }, calls: knobs.getCalls },
              "shop.refund": knobs.earlyRefund,
            },
          },
          act: {
            next: knobs.back,
            delegate: knobs.delegate,
            allow: {
              "shop.refund": {
                args: knobs.amount && { amount: knobs.amount },
                calls: knobs.refundCalls,
                approval: knobs.approval,
              },
              "mail.send": {
                args: (to ?? cc) && { to, cc },
                free: to && knobs.free,
                calls: knobs.sendCalls,
                flow: knobs.flow,
              },
              "mail.search": knobs.search,
            },
          },
        },
      },
    },
  };
}

const address = pick(
  "ann@example.com",
  "bob@example.com",
  "eve@example.net",
  "ann@example.com, bob@example.com",
);
const byChild = pick(false, false, false, true);
const call = (tool, args, requiredKeys = Object.keys(args)) =>
  fc.record({
    tool: fc.constant(tool),
    args: fc.record(args, { requiredKeys, noNullPrototype: true }),
    byChild,
  });
const get = call("shop.get", { id: pick("A", "A", "B", "C") });
const refund = call("shop.refund", { amount: pick(5, 5, 10, 20, 60) });
const send = call("mail.send", { to: address, cc: address }, ["to"]);
const search = call("mail.search", { text: fc.constant("x") });
const some = (most, ...kinds) => fc.array(fc.oneof(...kinds), { maxLength: most, size: "max" });

/** One user's run. It goes round the steps twice, and calls tools that a step may lack. */
const run = fc.record({
  user: pick("ann", "bob"),
  /** Whether the user confirms whatever is asked. */
  confirms: fc.boolean(),
  actions: fc
    .tuple(
      some(3, get, get, refund),
      some(10, refund, send, send, search),
      some(3, get, refund, send),
      some(4, refund, send),
    )
    .map(([a, b, c, d]) => [...a, { step: "act" }, ...b, { step: "look" }, ...c, { step: "act" }, ...d]),
});
export const runs = fc.array(run, { minLength: 4, maxLength: 4 });

const schema = (properties, ...required) => ({ type: "object", properties, required });
const text = { type: "string" };
const root = tempFolder();
let opened = 0;

export async function openDesk(knobs) {
  const folder = join(root, String(opened++));
  const file = join(folder, "remit.yaml");
  mkdirSync(folder);
  writeFileSync(file, JSON.stringify(fileOf(knobs)));
  let reached = 0;
  const tool = (inputSchema) => ({ inputSchema, run: () => ({ reached: ++reached }) });
  const functions = {
    shop: {
      get: tool(schema({ id: text }, "id")),
      refund: tool(schema({ amount: { type: "number" } }, "amount")),
    },
    mail: { send: tool(schema({ to: text, cc: text }, "to")), search: tool(schema({ text }, "text")) },
  };
  const remit = await open(file, { agent: "clerk", state: `${folder}-state`, functions, log: () => {} });

  /** Says whether the step was entered or the function ran, and whether the user was asked first. */
  async function act(held, { step, tool, args, byChild }, confirms) {
    const before = reached;
    let confirmed = false;
    try {
      if (step) return { happened: Boolean(await held.enter(step)), confirmed };
      const caller = byChild ? await held.delegate({ objective: "Help", allow: { [tool]: {} } }) : held;
      await caller.call(tool, args).catch(async (refusal) => {
        if (!confirms || refusal.code !== "approval_required") throw refusal;
        await held.confirm(refusal.plan, (await held.plan(refusal.plan)).hash);
        confirmed = true;
        await caller.call(tool, args);
      });
    } catch (error) {
      if (!(error instanceof RefusalError || error instanceof RequestError)) throw error;
    }
    return { happened: reached > before, confirmed };
  }
  return {
    file,
    start: (user) => remit.start({ user, inputs: { order: "A" } }),
    act,
    close: () => remit.close(),
  };
}
