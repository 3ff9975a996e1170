import { beforeEach, describe, expect, test } from "vitest";
import {
  addApprovers,
  approve,
  expectAllowed,
  Fixture,
  officialClients,
  readPlan,
  serve,
  tool,
} from "../support/index.ts";

const list = (type) => ({ type: "array", items: { type } });
const ROWS = [
  { id: "a", version: 1 },
  { id: "b", version: 7 },
];
const OLD = { status: "old" };
const ORDER = { order: "o-1" };
let tick = 0;

/** What the server's previews now find. Each reply has another timestamp. */
function world({ rows = ROWS, total = 30, version = 3, diff = "+1", fails = false } = {}) {
  const finds = (data) => ({
    result: { content: [{ type: "text", text: JSON.stringify({ ...data, at: tick++ }) }], isError: fails },
  });
  const outputSchema = {
    type: "object",
    properties: { status: { type: "string" } },
    additionalProperties: false,
  };
  return {
    tools: {
      find: tool({ "status?": "string" }, finds({ rows })),
      purge: {
        ...tool({ "status?": "string", "ids?": list("string"), "versions?": list("integer") }),
        outputSchema,
      },
      get: tool({ id: "string" }, finds({ id: "o-1", version, total })),
      refund: tool({ order: "string", "if_version?": "integer" }),
      edit: tool({ path: "string", "dry?": "boolean" }, finds({ diff })),
    },
  };
}

const upstream = new Fixture(world());
const remit = await serve(`
version: 1
name: previews
servers:
  db:
    command: node
    args: ${upstream.args}
    prefix: false
    tools:
      find: { effect: read }
      get: { effect: read }
      purge:
        effect: irreversible
        filter: [status]
        preview: { tool: find, ids: rows.id, versions: rows.version, send: { ids: ids, versions: versions } }
      refund:
        effect: irreversible
        spend: { preview: total, currency: USD }
        preview: { tool: get, args: { id: $args.order }, ids: id, versions: version, send: { versions: if_version } }
      edit: { effect: write, preview: { dry_run: { dry: true }, fields: [diff] } }
roles: { admin: [db.*] }
users: { ann: { roles: [admin] } }
budgets:
  ops: { spend: { USD: { run: 50 } }, writes: { run: 9 } }
agents:
  direct:
    budget: ops
    steps:
      work: { allow: { db.purge: { approval: confirm }, db.refund: { approval: confirm }, db.edit: { approval: confirm } } }
  unasked:
    budget: ops
    steps:
      work: { allow: { db.purge: { approval: none }, db.refund: { approval: none } } }
  staged:
    budget: ops
    inputs: [plan]
    start: think
    steps:
      think: { allow: { db.purge: { preview: only }, db.edit: { preview: only } }, next: [act] }
      act: { allow: { db.purge: { plan: $input.plan }, db.edit: { plan: $input.plan } } }
`);
await addApprovers(remit, "ann");
beforeEach(() => upstream.rewrite(world()));

const start = (agent) => remit.startRun(agent, { user: "ann" });
const writes = () =>
  upstream
    .calls()
    .filter(({ name, arguments: args }) => !["find", "get"].includes(name) && args.dry !== true);

/** A preview may reach the server, and nothing else. */
async function expectNoWrite(grant, name, args, code) {
  const before = writes();
  const { refusal, text } = await remit.call(grant, name, args);
  expect(refusal?.code, text).toBe(code);
  expect(writes()).toEqual(before);
  return refusal;
}

async function confirmed(name, args) {
  const grant = await start("direct");
  const { plan } = await expectNoWrite(grant, name, args, "approval_required");
  const { hash } = await readPlan(remit, grant, plan);
  return { grant, plan: (await remit.asAgent("direct", `POST /v1/plans/${plan}/confirm`, { hash })).body };
}

test("a filter becomes ids and versions, which are sent; their order and a timestamp are no change", async () => {
  const { grant, plan } = await confirmed("purge", OLD);
  expect(plan).toMatchObject({ selection: OLD, objects: ROWS, binds: ["arguments", "objects", "versions"] });
  upstream.rewrite(world({ rows: ROWS.toReversed() }));
  await expectAllowed(remit.call(grant, "purge", OLD));
  const preview = { name: "find", arguments: OLD };
  expect(upstream.calls()).toEqual([
    preview,
    preview,
    { name: "purge", arguments: { ids: ["a", "b"], versions: [1, 7] } },
  ]);
  await expectNoWrite(grant, "find", OLD, "tool_not_granted");
});

test.each([
  ["a batch that grew", "purge", OLD, { rows: [...ROWS, { id: "c", version: 1 }] }],
  ["a batch that shrank", "purge", OLD, { rows: ROWS.slice(1) }],
  ["a batch that is gone", "purge", OLD, { rows: [] }],
  ["a new version", "refund", ORDER, { version: 4 }],
  ["a new version, where the call named the old one", "refund", { ...ORDER, if_version: 3 }, { version: 4 }],
  ["a new price", "refund", ORDER, { total: 31 }],
  ["another dry run", "edit", { path: "x" }, { diff: "-900" }],
])("%s voids the approval for good", async (_name, name, args, change) => {
  const { grant, plan } = await confirmed(name, args);
  upstream.rewrite(world(change));
  expect((await expectNoWrite(grant, name, args, "plan_changed")).plan).toBe(plan.plan);
  upstream.rewrite(world());
  expect((await expectNoWrite(grant, name, args, "approval_required")).plan).not.toBe(plan.plan);
});

test("a preview that fails runs nothing, and keeps the approval", async () => {
  const { grant } = await confirmed("purge", OLD);
  upstream.rewrite(world({ fails: true }));
  await expectNoWrite(grant, "purge", OLD, "upstream_unavailable");
  upstream.rewrite(world());
  await expectAllowed(remit.call(grant, "purge", OLD));
});

test("the caller cannot switch a dry run off", async () => {
  const args = { path: "x", dry: false };
  const { grant, plan } = await confirmed("edit", args);
  expect(plan.expected).toEqual({ diff: "+1" });
  await expectAllowed(remit.call(grant, "edit", args));
  expect(upstream.calls().map((call) => call.arguments.dry)).toEqual([true, true, false]);
});

test("an amount from the preview is charged, and a bad one is refused", async () => {
  const grant = await start("unasked");
  await expectAllowed(remit.call(grant, "refund", ORDER));
  expect(writes()).toEqual([{ name: "refund", arguments: { ...ORDER, if_version: 3 } }]);
  await expectNoWrite(grant, "refund", ORDER, "budget_exceeded");
  for (const total of [-1, null, "free"]) {
    upstream.rewrite(world({ total }));
    expect((await remit.call(grant, "refund", ORDER)).refusal).toBeDefined();
  }
  expect(writes()).toHaveLength(1);
});

test("a preview never adds to the ids that the caller named, or replaces the version it expects", async () => {
  const grant = await start("unasked");
  await expectNoWrite(grant, "purge", { ids: ["a"] }, "invalid_arguments");
  await expectNoWrite(grant, "refund", { ...ORDER, if_version: 2 }, "invalid_arguments");
  await expectAllowed(remit.call(grant, "purge", { ids: ["b", "a"], versions: [7, 1] }));
});

describe("a step that only previews", () => {
  async function planned(name, args) {
    const thinking = await start("staged");
    const { structuredContent: plan } = await expectAllowed(remit.call(thinking, name, args));
    expect(writes()).toEqual([]);
    return {
      thinking,
      plan,
      act: (id = plan.plan) => remit.enterStep(thinking, "act", { inputs: { plan: id } }),
    };
  }

  test("never executes; the bound step runs that plan alone, once", async () => {
    const { thinking, plan, act } = await planned("purge", OLD);
    await approve(remit, plan.plan, "ann");
    expect((await expectAllowed(remit.call(thinking, "purge", OLD))).structuredContent).toMatchObject({
      plan: plan.plan,
      state: "approved",
      objects: ROWS,
    });
    await expectAllowed(remit.call(thinking, "purge", { status: "new" }));
    expect(writes()).toEqual([]);
    const acting = await act();
    await expectNoWrite(acting, "purge", { status: "new" }, "plan_changed");
    await expectAllowed(remit.call(acting, "purge", OLD));
    await expectNoWrite(acting, "purge", OLD, "plan_changed");
    expect(writes()).toHaveLength(1);
  });

  test("being bound to a plan is no approval", async () => {
    const { plan, act } = await planned("purge", OLD);
    expect((await expectNoWrite(await act(), "purge", OLD, "approval_required")).plan).toBe(plan.plan);
  });

  test("a plan that needs no approval still runs only unchanged, and only in its own run", async () => {
    const args = { path: "x" };
    const [first, second, third] = [
      await planned("edit", args),
      await planned("edit", args),
      await planned("edit", args),
    ];
    await expectNoWrite(await second.act(first.plan.plan), "edit", args, "plan_changed");
    await expectAllowed(remit.call(await first.act(), "edit", args));
    upstream.rewrite(world({ diff: "-900" }));
    await expectNoWrite(await third.act(), "edit", args, "plan_changed");
  });

  test.each(officialClients)(
    "the official client $name takes a plan from a tool with an output schema",
    async ({ connect }) => {
      const client = await connect(remit, await start("staged"));
      await client.listTools();
      expect((await client.callTool({ name: "purge", arguments: OLD })).structuredContent.objects).toEqual(
        ROWS,
      );
    },
  );
});
