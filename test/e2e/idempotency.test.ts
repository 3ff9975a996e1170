import { beforeAll, beforeEach, expect, test } from "vitest";
import {
  eventually,
  expectAllowed,
  expectRefused,
  Fixture,
  type Grant,
  Remit,
  serve,
  tool,
} from "../support/index.ts";

const takes = (does?) => tool({ "id?": {}, "secret?": {} }, does);
const shop = new Fixture({
  tools: {
    note: takes({ delayMs: 100 }),
    other: takes(),
    large: takes(),
    refund: takes({ delayMs: 100 }),
    fail: takes({ error: { code: -32000, message: "No." } }),
    crash: takes({ crash: true }),
    hang: takes({ hang: true }),
  },
});
let remit: Remit;
let second: Remit;
let grant: Grant;

beforeAll(async () => {
  remit = await serve(`
version: 1
name: idempotency
servers:
  shop:
    command: node
    args: ${shop.args}
    prefix: false
    tools:
      note: { effect: write }
      other: { effect: write }
      large: { effect: write }
      refund: { effect: irreversible }
      fail: { effect: write }
      crash: { effect: write }
      hang: { effect: write }
roles: { all: [shop.*] }
users: { ana: { roles: [all] } }
budgets: { two: { writes: { run: 2 } } }
agents:
  clerk:
    budget: two
    start: open
    steps:
      open:
        allow:
          shop.note: {}
          shop.other: {}
          shop.large: { fields: [id], bytes: 100 }
          shop.refund: { approval: confirm }
          shop.fail: {}
          shop.crash: {}
          shop.hang: {}
        next: [narrow, closed]
      narrow: { allow: { shop.note: { fields: [id] } }, next: [open] }
      closed: { allow: { shop.other: {} } }
`);
  second = await new Remit(remit.project).start();
});

const start = () => remit.startRun("clerk", { user: "ana" });
const call = (name, args, key: unknown = "key", node = remit) =>
  node.call(grant, name, args, { "remit/idempotency-key": key });
const twenty = (name, args) =>
  Array.from({ length: 20 }, (_, nth) => call(name, args, "key", nth % 2 ? remit : second));

beforeEach(async () => {
  grant = await start();
});

test("concurrent repeats through two processes run once, cost once and get one result", async () => {
  const results = await Promise.all(twenty("note", { id: 1 }).map(expectAllowed));
  for (const result of results) expect(result.structuredContent).toEqual({ id: 1 });
  expect(shop.calls()).toHaveLength(1);
  expect(shop.log()).not.toContain("idempotency-key");

  const records = await remit.project.audit({ run: grant.run, kind: "call" });
  const first = records.find(({ replay_of }) => !replay_of);
  expect(records.filter(({ replay_of }) => replay_of === first.decision)).toHaveLength(19);

  await expectAllowed(call("note", { id: 1 }, "another"));
  await expectRefused(call("note", { id: 1 }, "third"), "budget_exceeded", shop);
  expect(await expectAllowed(call("note", { id: 1 }))).toEqual(results[0]);
});

test("the key with other arguments or another tool is refused; the order of arguments does not matter", async () => {
  const first = await expectAllowed(call("note", { id: 1, secret: 2 }));
  const { message } = await expectRefused(call("note", { id: 2, secret: 2 }), "invalid_arguments", shop);
  expect(message).toContain("already used for a different call");
  await expectRefused(call("other", { id: 1, secret: 2 }), "invalid_arguments", shop);
  expect(await expectAllowed(call("note", { secret: 2, id: 1 }))).toEqual(first);
  expect(shop.calls()).toHaveLength(1);
});

test("of concurrent calls with one key and different arguments, one runs", async () => {
  const replies = await Promise.all(Array.from({ length: 10 }, (_, id) => call("note", { id })));
  expect(replies.filter(({ refusal }) => refusal?.code === "invalid_arguments")).toHaveLength(9);
  expect(shop.calls()).toHaveLength(1);
});

test("a key counts within its run", async () => {
  await expectAllowed(call("note", { id: 1 }));
  grant = await start();
  expect((await expectAllowed(call("note", { id: 2 }))).structuredContent).toEqual({ id: 2 });
});

test.each([{ key: "" }, { key: 7 }, { key: null }, { key: {} }])(
  "the key $key is refused",
  async ({ key }) => {
    await expectRefused(call("note", {}, key), "invalid_arguments", shop);
  },
);

test("a repeat shows no more than its own step may see", async () => {
  const args = { id: 1, secret: "hidden" };
  await expectAllowed(call("note", args));
  grant = await remit.enterStep(grant, "narrow");
  const repeat = await call("note", args);
  expect(repeat.result.structuredContent).toEqual({ id: 1 });
  expect(repeat.text).not.toContain("hidden");
  grant = await remit.enterStep(await remit.enterStep(grant, "open"), "closed");
  await expectRefused(call("note", args), "tool_not_granted", shop);
  expect(shop.calls()).toHaveLength(1);
});

test("a filtered result is repeated as it was", async () => {
  grant = await remit.enterStep(grant, "narrow");
  const first = await expectAllowed(call("note", { id: 1, secret: "hidden" }));
  expect(await expectAllowed(call("note", { id: 1, secret: "hidden" }))).toEqual(first);
});

// Known fault: a repeat filters the stored notice again, and so gives the notice's size for the result's.
test("the news that a result was withheld is repeated as it was", async () => {
  const args = { id: "x".repeat(500) };
  const { result } = await call("large", args);
  expect(result.content[0].text).toContain("The call ran");
  expect((await call("large", args)).result).toEqual(result);
});

test("an error and an unknown outcome are repeated, and neither call is sent again", async () => {
  for (let tries = 0; tries < 2; tries++) {
    expect((await call("fail", {}, "a")).error).toEqual({ code: -32000, message: "No." });
    expect((await call("crash", {}, "b")).refusal.code).toBe("outcome_unknown");
  }
  expect(shop.calls().map(({ name }) => name)).toEqual(["fail", "crash"]);
});

test("waiting for approval leaves the key free; then every retry gets the one result", async () => {
  const { plan } = await expectRefused(call("refund", { id: 1 }), "approval_required", shop);
  const { hash } = (await remit.asAgent("clerk", `GET /v1/plans/${plan}`)).body;
  expect((await remit.asAgent("clerk", `POST /v1/plans/${plan}/confirm`, { hash })).status).toBe(200);
  for (const result of await Promise.all(twenty("refund", { id: 1 }).map(expectAllowed)))
    expect(result.structuredContent).toEqual({ id: 1 });
  await expectRefused(call("refund", { id: 1 }, "another"), "approval_required", shop);
  expect(shop.calls()).toHaveLength(1);
});

test("after kill -9, a finished call is repeated, and one that was cut off is not sent again", async () => {
  const first = await expectAllowed(call("note", { id: 1 }, "finished"));
  const cutOff = call("hang", {}).catch(() => {});
  await eventually(() => shop.calls()).toHaveLength(2);
  await remit.restart("SIGKILL");
  await cutOff;
  expect(await expectAllowed(call("note", { id: 1 }, "finished"))).toEqual(first);
  await expectRefused(call("hang", {}), "outcome_unknown", shop);
  expect(shop.calls()).toHaveLength(2);
});
