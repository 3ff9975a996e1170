import { execFileSync } from "node:child_process";
import { PassThrough } from "node:stream";
import { afterEach, beforeAll, expect, test } from "vitest";
import { progressBar } from "../../src/cli/progress.ts";
import { Fixture, Project, serve, tool } from "../support/index.ts";

const shop = new Fixture({
  tools: {
    get: tool({ id: "string" }),
    list: tool(),
    search: tool({ text: "string" }),
    export: tool(),
    refund: tool({ id: "string", amount: "number" }),
    send: tool({ to: "string" }),
  },
});

const MAIN = `version: 1
name: desk
include: [agents.yaml]
servers:
  shop:
    command: node
    args: ${shop.args}
    tools:
      get: { effect: read }
      list: { effect: read }
      search: { effect: read }
      export: { effect: read }
      refund: { effect: write, spend: { arg: amount, currency: USD } }
      send: { effect: write, recipients: [to] }
roles: { support: [shop.*] }
users: { ann: { roles: [support] } }
budgets:
  desk:
    spend: { USD: { run: 500, day: 9000 } }   # agreed with finance
    messages: { run: 50 }
    writes: { run: 40 }
`;

const AGENTS = `# The help desk.
agents:
  desk:
    budget: desk
    inputs: [order]
    start: look
    steps:
      look:
        ttl: 1h
        allow:
          shop.get:
            args: { id: $input.order }  # only the ticket's order
          shop.list: {}
          shop.search: { args: { text: { pattern: ".*" } }, calls: 1 }
        next: [settle, escalate]
      escalate:
        allow: { shop.export: {} }
      settle:
        ttl: 1h
        allow:
          # Finance reads this rule.
          shop.refund: { args: { amount: { max: 100 } }, calls: 20 }
          shop.send: {}
  helper:
    steps:
      look:
        ttl: 1h
        allow: { shop.get: {}, shop.list: {}, shop.search: {} }
`;

let project: Project;
const refunds = [];

beforeAll(async () => {
  const remit = await serve(MAIN, { files: { "agents.yaml": AGENTS } });
  project = remit.project;
  for (const amount of [10, 20.5, 60]) {
    const look = await remit.startRun("desk", { user: "ann", inputs: { order: "A-1" } });
    for (const id of ["A-1", "A-1", "B-2"]) await remit.call(look, "shop__get", { id });
    await remit.call(look, "shop__search", { text: "two words" });
    await remit.call(look, "shop__export");
    const settle = await remit.enterStep(look, "settle");
    await remit.call(settle, "shop__refund", { id: "A-1", amount });
    await remit.call(settle, "shop__send", { to: "Bo Li <bo@example.com>" });
    await remit.startRun("helper", { user: "ann" });
    await remit.startRun("helper", { user: "ann", allow: { "shop.get": {}, "shop.list": {} } });
  }
  await remit.stop();
  const records = await project.audit({ tool: "shop.refund", kind: "call" });
  refunds.push(...records.map(({ decision }) => decision));
});

afterEach(() => {
  project.write("remit.yaml", MAIN);
  project.write("agents.yaml", AGENTS);
});

const tighten = async (...args) =>
  JSON.parse(await project.succeed("tighten", "--json", "--min-runs", "3", ...args));

test("on too little evidence it proposes nothing, and says so", async () => {
  const { status, stdout, stderr } = await project.cli("tighten", "--write");
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
  expect(stderr).toContain("desk has too little evidence: 3 runs, and 30 are needed");
  expect(stderr).toContain("Nothing is proposed.");
  expect(project.read("agents.yaml")).toBe(AGENTS);
});

test("git applies its patch, which changes only the lines that it must, in each file", async () => {
  const { stdout, stderr } = await project.cli("tighten", "--min-runs", "3", "--agent", "desk");
  expect(stderr).toContain("Replayed 21 calls: none that was allowed would be refused.");
  expect(project.read("agents.yaml")).toBe(AGENTS);
  execFileSync("git", ["apply"], { cwd: project.folder, input: stdout });

  expect(project.read("remit.yaml")).toBe(MAIN.replace("run: 500", "run: 90").replace("run: 40", "run: 3"));
  expect(project.read("agents.yaml")).toBe(
    AGENTS.replace("ttl: 1h", "ttl: 1m")
      .replace("ttl: 1h", "ttl: 1m")
      .replace("order\n          shop.list: {}\n", "order\n            calls: 3\n")
      .replace(", escalate]\n      escalate:\n        allow: { shop.export: {} }", "]")
      .replace("calls: 20", "calls: 2")
      .replace("shop.send: {}", "shop.send: { calls: 2 }"),
  );
});

test("it says what it cannot measure, and lists repeated refusals apart", async () => {
  const { evidence, kept, refusals } = await tighten();
  expect(evidence).toMatchObject({ calls: 21, runs: { desk: 3, helper: 6 } });
  expect(kept).toContain(
    "The budget desk keeps 9000 on spend USD per day: the journal spans less than 7 days.",
  );
  expect(kept).toContain(
    "The budget desk keeps 50 on messages per run: the journal lacks what a call of shop.send took.",
  );
  expect(refusals.map(({ tool, code, calls }) => [tool, code, calls]).sort()).toEqual([
    ["shop.export", "tool_not_granted", 3],
    ["shop.get", "argument_not_allowed", 3],
  ]);
});

test("--write changes the files once, and keeps tools that an orchestrator asks for by name", async () => {
  expect((await tighten("--write")).written).toBe(true);
  expect(project.read("agents.yaml")).toContain("ttl: 1h\n        allow: { shop.get: {}, shop.list: {} }\n");
  expect(await tighten("--write")).toMatchObject({ changes: [], patch: "", written: false });
});

test("a tool or a step that was added since has had no chance, and stays", async () => {
  const added = AGENTS.replace("shop.send: {}", "shop.send: {}\n          shop.get: {}\n      appeal: {}");
  project.write("agents.yaml", added.replace("escalate]", "escalate, appeal]"));
  const { changes } = await tighten("--agent", "desk");
  expect(changes.flatMap(({ removes = [] }) => removes)).toEqual(["escalate", "shop.list"]);
});

test("a cut that the diff cannot prove narrower is withheld", async () => {
  project.write("remit.yaml", `${MAIN}policies: { agent: [scope.cedar] }\n`);
  project.write(
    "scope.cedar",
    'permit (principal, action, resource) unless { context.scope.contains("shop.list") };',
  );
  const { changes, kept } = await tighten();
  expect(changes).toEqual([]);
  expect(kept.join("\n")).toMatch(/Not proposed: .*shop\.list.*a policy reads their scope/);
});

test("without a state, or for an unknown agent, it is a usage error", async () => {
  expect(await new Project(MAIN, { files: { "agents.yaml": AGENTS } }).cli("tighten")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("There is no state"),
  });
  expect(await project.cli("tighten", "--agent", "dask")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("desk"),
  });
});

function diff(edits, ...args) {
  project.write(
    "new/remit.yaml",
    edits.reduce((text, [from, to]) => text.replace(from, to), MAIN),
  );
  project.write(
    "new/agents.yaml",
    edits.reduce((text, [from, to]) => text.replace(from, to), AGENTS),
  );
  return project.cli("diff", "remit.yaml", "new/remit.yaml", ...args);
}

test.each([
  ["max: 100", "max: 15", [["refused", "shop.refund", 2]]],
  ["day: 9000", "day: 40", [["refused", "shop.refund", 1]]],
  ["id: $input.order", "id: [$input.order, B-2]", [["allowed", "shop.get", 3]]],
  ["shop.list: {}", "shop.export: {}", [["allowed", "shop.export", 3]]],
  ["shop.list: {}", "shop.export: { approval: confirm }", [["unjudged", "shop.export", 3]]],
  ['".*"', '"[a-z]*"', [["unjudged", "shop.search", 3]]],
  ['args: { text: { pattern: ".*" } }, ', "", []],
  ["shop.send: {}", "shop.send: { approval: confirm }", [["unjudged", "shop.send", 3]]],
  ["run: 50 }", "run: 1 }", [["unjudged", "shop.send", 3]]],
  [
    "[settle, escalate]",
    "[escalate]",
    [
      ["refused", "shop.refund", 3],
      ["refused", "shop.send", 3],
    ],
  ],
])("diff replays the journal: %s becomes %s", async (from, to, expected) => {
  const { replay } = JSON.parse((await diff([[from, to]], "--json")).stdout);
  expect(replay.groups.map(({ shift, tool, calls }) => [shift, tool, calls])).toEqual(expected);
  expect(replay.unchanged).toBe(expected.reduce((rest, [, , calls]) => rest - calls, 21));
});

test("diff names the decisions, and what it cannot judge, unless told not to", async () => {
  const edits = [
    ["max: 100", "max: 15"],
    ["shop.list: {}", "shop.list: {calls: 1}"],
    ["refund: { args: {", "refund: { args: { id: A-1,"],
  ];
  const { status, stdout } = await diff(edits);
  expect(status).toBe(0);
  expect(stdout).toContain("### Would now be refused: 2 calls");
  expect(stdout.replaceAll("\\", "")).toContain(`amount must be at most 15 (${refunds[1]}, ${refunds[2]})`);
  expect(stdout).toMatch(/### Cannot judge: 1 call\n\n.*the value of id is not kept/);
  expect((await diff(edits, "--no-journal")).stdout).not.toContain("journal");
});

test.each([true, false])("the progress bar is drawn only on a terminal: %s", (isTTY) => {
  const stream = Object.assign(new PassThrough(), { isTTY, cursorTo() {}, clearLine() {} });
  const draw = progressBar("Reading", stream);
  for (const done of [0.5, 0.501, 1]) draw(done);
  expect(stream.read()?.toString()).toBe(isTTY ? `Reading [${"#".repeat(15).padEnd(30)}] 50%` : undefined);
});
