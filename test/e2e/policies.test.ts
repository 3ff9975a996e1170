import { describe, expect, test } from "vitest";
import {
  addApprovers,
  approve,
  eventually,
  expectAllowed,
  expectParked,
  expectRefused,
  Fixture,
  joinRun,
  Puppet,
  STATELESS,
  serve,
  tool,
} from "../support/index.ts";
import { confirm, Directory, DOC_TYPE, doc, json, lineOf, recordOf } from "./records.ts";

const SECRET = "salary-9000";
const report = json({ rows: [1, 2, 3, 4].map((id) => ({ id, pay: SECRET, tax: SECRET })) });
const PLAIN =
  "open user_no agent_no tool_no overflow purposeful regional staged brief counted confirmed signed".split(
    " ",
  );
const work = new Fixture({
  tools: {
    ...Object.fromEntries(PLAIN.map((name) => [name, tool()])),
    report: { ...tool({}, report), outputSchema: { type: "object", required: ["rows"] } },
    failing: tool({}, { error: { code: -32000, message: SECRET } }),
  },
});
const puppet = new Puppet("new");
const directory = new Directory([doc("d1"), doc("masked", { state: "masked" })]);

const USER = `permit (principal, action, resource);
// forbid (principal, action == Action::"work.user_no", resource);
@reason("Ask the desk.")
forbid (principal, action == Action::"work.user_no", resource);
forbid (principal, action == Action::"work.overflow", resource) when { 9223372036854775807 + context.weekday < 0 };
forbid (principal, action == Action::"work.regional", resource) unless { principal in Role::"staff" && principal.region == "eu" };
@mask("rows.pay") @rows("3")
permit (principal, action in [Action::"work.report", Action::"work.failing"], resource);
`;
const AGENT = `permit (principal, action, resource) unless { action == Action::"work.agent_no" };
forbid (principal, action == Action::"work.purposeful", resource) when { context.purpose == "marketing" };
forbid (principal, action == Action::"work.staged", resource)
unless { context.agent == "ana_agent" && context.step == "first" && context.tenant == "acme" && context.environment == "staging"
  && context.risk == "high" && context.effect == "read" && context.scope.contains("work.open") };
@mask("rows.tax") @rows("2")
permit (principal, action == Action::"work.report", resource);
`;
const TOOL = `permit (principal, action, resource);
forbid (principal, action == Action::"work.tool_no", resource);
@expires("1ms") permit (principal, action == Action::"work.brief", resource);
@calls("2") permit (principal, action == Action::"work.counted", resource);
@approval("confirm") permit (principal, action == Action::"work.confirmed", resource);
@approval("finance") permit (principal, action == Action::"work.signed", resource);
@mask("pay") permit (principal, action == Action::"puppet.play", resource is Doc) when { resource.state == "masked" };
@calls("1") permit (principal, action == Action::"puppet.play", resource);
forbid (principal, action == Action::"puppet.play", resource is Doc) when { resource.state == "locked" };
`;

const tools = Object.fromEntries(
  [...PLAIN, "report", "failing"].map((name) => [
    name,
    { effect: "read", risk: name === "staged" ? "high" : undefined },
  ]),
);
const remit = await serve(
  `
version: 1
name: policies
environment: staging
servers:
  work: { command: node, args: ${work.args}, prefix: false, isolation: shared, tools: ${JSON.stringify(tools)} }
  puppet: { command: node, args: ${puppet.args}, asks: [elicitation], tools: { play: { effect: write, objects: { id: Doc } } } }
  directory: ${directory.server}
objects:
  Doc: ${DOC_TYPE}
policies: { user: [user.cedar], agent: [agent.cedar], tool: [tool.cedar] }
roles: { staff: [work.*, puppet.*], guest: [work.*], finance: [] }
users:
  ana: { roles: [staff], tenant: acme, attributes: { region: eu } }
  bo: { roles: [staff], tenant: acme, attributes: { region: us } }
  cy: { roles: [guest], tenant: acme, attributes: { region: eu } }
  di: { roles: [staff], tenant: other }
  fin: { roles: [finance], tenant: acme }
budgets: { all: { writes: { run: 9 } } }
agents:
  ana_agent:
    budget: all
    start: first
    steps:
      first: { allow: { work.*: {}, puppet.*: {} }, next: [second] }
      second: { allow: { work.*: {} } }
  other: { steps: { first: { allow: { work.*: {} } } } }
`,
  { files: { "user.cedar": USER, "agent.cedar": AGENT, "tool.cedar": TOOL } },
);
const start = (more = {}, agent = "ana_agent") => remit.startRun(agent, { user: "ana", ...more });
const denied = (pending) => expectRefused(pending, "policy_denied", work);

describe("three layers", () => {
  test("a call that all allow is untouched, and its record names the deciding rules", async () => {
    const grant = await start();
    expect(await expectAllowed(remit.call(grant, "open"))).toEqual(json({}).result);
    const [{ policies }] = await remit.project.audit({ run: grant.run, kind: "call" });
    expect(policies[0].layers).toEqual(
      ["user", "agent", "tool"].map((layer) => ({
        layer,
        by: "cedar",
        allowed: true,
        rules: [`${layer}.cedar:1`],
      })),
    );
  });

  test.each([
    ["user_no", "user layer", "user.cedar:3"],
    ["agent_no", "agent layer: no policy permits it", expect.stringMatching(/^remit.yaml:/)],
    ["tool_no", "tool layer", "tool.cedar:2"],
  ])("one layer is enough to refuse %s", async (name, reason, rule) => {
    const refusal = await denied(remit.call(await start(), name));
    expect(await recordOf(remit, refusal)).toMatchObject({ reason, rule });
    expect(refusal.message.includes("Ask the desk.")).toBe(name === "user_no");
    expect(refusal.message).not.toContain(".cedar");
  });

  test("a forbid that fails to evaluate refuses, though Cedar would skip it", async () => {
    const refusal = await denied(remit.call(await start(), "overflow"));
    expect(await recordOf(remit, refusal)).toMatchObject({
      reason: expect.stringContaining("overflow"),
      rule: lineOf("user.cedar", USER, "overflow"),
    });
  });
});

describe("an earlier yes does not answer for", () => {
  test("another purpose, or none", async () => {
    await expectAllowed(remit.call(await start({ purpose: "support" }), "purposeful"));
    await denied(remit.call(await start({ purpose: "marketing" }), "purposeful"));
    await denied(remit.call(await start(), "purposeful"));
  });

  test.each([
    ["bo", "another attribute"],
    ["cy", "another role"],
    ["di", "no such attribute"],
  ])("%s, who has %s", async (user) => {
    await expectAllowed(remit.call(await start(), "regional"));
    await denied(remit.call(await start({ user }), "regional"));
  });

  test("another agent, step, tenant or scope", async () => {
    const grant = await start();
    await expectAllowed(remit.call(grant, "staged"));
    await denied(remit.call(await start({}, "other"), "staged"));
    await denied(remit.call(await start({ user: "di" }), "staged"));
    await denied(remit.call(await start({ allow: { "work.staged": {} } }), "staged"));
    await denied(remit.call(await remit.enterStep(grant, "second"), "staged"));
  });
});

describe("obligations", () => {
  test("masks add up, and the least number of rows holds", async () => {
    const grant = await start();
    const result = await expectAllowed(remit.call(grant, "report"));
    expect(result.structuredContent).toEqual({ rows: [{ id: 1 }, { id: 2 }] });
    expect(JSON.stringify(result)).not.toContain(SECRET);
    expect((await remit.tools(grant)).report.outputSchema).toBeUndefined();
  });

  test("a mask holds for a replayed result and for an error's text", async () => {
    const grant = await start();
    const again = () => remit.call(grant, "report", {}, { "remit/idempotency-key": "k" });
    expect((await again()).result).toEqual((await again()).result);
    expect(work.calls()).toHaveLength(1);
    const { error, text } = await remit.call(grant, "failing");
    expect(error.code).toBe(-32000);
    expect(text).not.toContain(SECRET);
  });

  test("@calls counts over the run, whatever its grants", async () => {
    const first = await start();
    await expectAllowed(remit.call(first, "counted"));
    const renewed = await remit.renew(first);
    await expectAllowed(remit.call(renewed, "counted"));
    await expectRefused(remit.call(renewed, "counted"), "budget_exceeded", work);
    await expectAllowed(remit.call(await start(), "counted"));
  });

  test("@expires ends the yes", async () => {
    const grant = await start();
    await eventually(async () => (await remit.call(grant, "brief")).refusal?.code).toBe("policy_denied");
    expect((await denied(remit.call(grant, "brief"))).message).toContain("renewed");
  });

  test('@approval("confirm") lets one call through', async () => {
    const grant = await start();
    await confirm(remit, grant, await expectParked(remit.call(grant, "confirmed"), work));
    await expectAllowed(remit.call(grant, "confirmed"));
    await expectParked(remit.call(grant, "confirmed"), work);
  });

  test("@approval with a role takes that role's signature, and no confirmation", async () => {
    await addApprovers(remit, "fin");
    const grant = await start();
    const plan = await expectParked(remit.call(grant, "signed"), work);
    await confirm(remit, grant, plan);
    await expectParked(remit.call(grant, "signed"), work);
    await approve(remit, plan, "fin");
    await expectAllowed(remit.call(grant, "signed"));
  });
});

describe("tasks and rounds", () => {
  const { result } = json({ id: 7, pay: SECRET });
  const needs = { q: { method: "elicitation/create", params: { message: "Sure?" } } };
  const answering = ({ requestState }) => ({ requestState, inputResponses: { q: { action: "accept" } } });
  const join = () => joinRun(remit, "ana_agent", STATELESS);

  test("a task is refused where its result would have to be masked", async () => {
    const peer = await joinRun(remit, "ana_agent");
    const { refusal } = await peer.call("puppet__play", { id: "masked", result }, { task: {} });
    expect([refusal.code, puppet.calls()]).toEqual(["policy_denied", []]);
  });

  test("a task that the server starts unasked is withheld only where it would have to be masked", async () => {
    const begin = async (id) =>
      (await join()).call("puppet__play", { id, task: { status: "completed" }, result });
    const { refusal, text } = await begin("masked");
    expect(refusal.code).toBe("policy_denied");
    expect(text).not.toContain("taskId");
    expect(await expectAllowed(begin("d1"))).toHaveProperty("taskId");
  });

  test("the last round is masked, and the call counts once", async () => {
    const peer = await join();
    const args = { id: "masked", needs, result };
    const first = await expectAllowed(peer.call("puppet__play", args));
    const last = await expectAllowed(peer.call("puppet__play", args, answering(first)));
    expect(last.structuredContent).toEqual({ id: 7 });
    await expectRefused(peer.call("puppet__play", args), "budget_exceeded", puppet);
  });

  test("data in an unfinished result does not get round a mask", async () => {
    const unfinished = { ...result, resultType: "input_required", inputRequests: needs };
    const reply = await (await join()).call("puppet__play", { id: "masked", result: unfinished });
    expect(reply.result.inputRequests).toEqual(needs);
    expect(reply.text).not.toContain(SECRET);
  });

  test("each round is judged on the object as it then is", async () => {
    const peer = await join();
    const args = { id: "d1", needs };
    const first = await expectAllowed(peer.call("puppet__play", args));
    directory.hold([doc("d1", { state: "locked" })]);
    await expectRefused(peer.call("puppet__play", args, answering(first)), "policy_denied", puppet);
  });
});
