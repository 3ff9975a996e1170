import { beforeAll, describe, expect, test } from "vitest";
import {
  addApprovers,
  approve,
  eventually,
  expectAllowed,
  expectParked,
  expectRefused,
} from "../support/index.ts";
import { type Hosted, hostV1, RawLines, stdioClients } from "../support/stdio.ts";
import { desk, deskProject, WORKFLOW } from "./hosted-desk.ts";

const REQUEST = "remit__request_capability";
const EVERY_TOOL = ["desk__edit", "desk__read", "desk__search", REQUEST];
const ASKING = `
steps:
  work:
    allow:
      desk.edit: { approval: once }
      desk.send: { approval: confirm }
      desk.wipe: {}`;

describe.each(stdioClients)("$name", ({ host, stateless }) => {
  test("the model moves along `next`, and the user is asked before writes", async () => {
    const hosted = await host(deskProject(WORKFLOW), "helper");
    expect(await hosted.tools()).toEqual(stateless ? EVERY_TOOL : ["desk__read", REQUEST]);
    const { message } = await expectRefused(hosted.call("desk__search"), "tool_not_granted", desk);
    expect(message).toContain(`"dig" has it: ask for that with ${REQUEST}`);
    for (const step of ["finish", "nowhere"])
      await expectRefused(hosted.request(step), "argument_not_allowed", desk);

    await expectAllowed(hosted.request("dig"));
    await expectAllowed(hosted.call("desk__search"));
    expect(hosted.questions).toEqual([]);

    await expectParked(hosted.request("change", { adds: [] }), desk);
    await expectRefused(hosted.call("desk__edit"), "tool_not_granted", desk);
    hosted.answer = () => "accept";
    await expectAllowed(hosted.request("change"));
    expect(hosted.questions).toHaveLength(2);
    for (const question of hosted.questions) expect(question).toMatch(/desk.{1,2}edit/);
    expect(hosted.questions[0]).toContain("The task needs it.");

    await expectAllowed(hosted.call("desk__edit"));
    for (const lacking of ["desk__admin", "desk__read", "desk__send"])
      await expectRefused(hosted.call(lacking), "tool_not_granted", desk);
    expect(await hosted.tools()).toEqual(stateless ? EVERY_TOOL : ["desk__edit", REQUEST]);
    expect(hosted.listChanges).toBe(stateless ? 0 : 2);
  });

  describe("approvals", () => {
    const project = deskProject(ASKING);
    let hosted: Hosted;
    beforeAll(async () => {
      hosted = await host(project, "helper");
    });
    const answering = (action) => {
      hosted.questions.length = 0;
      hosted.answer = () => action;
    };

    test("`confirm` asks for each call, and is recorded as a confirmation", async () => {
      answering("accept");
      await expectAllowed(hosted.call("desk__send", { id: "first" }));
      await expectAllowed(hosted.call("desk__send", { id: "first" }));
      expect(hosted.questions).toEqual([
        expect.stringContaining("first"),
        expect.stringContaining("already been sent"),
      ]);
      expect(desk.calls()).toHaveLength(2);
      expect(JSON.stringify(await project.audit())).toContain("client:ada");
    });

    test("declining rejects, and dismissing decides nothing", async () => {
      answering("cancel");
      const plan = await expectParked(hosted.call("desk__send", { id: "no" }), desk);
      answering("decline");
      expect(
        await expectRefused(hosted.call("desk__send", { id: "no" }), "approval_rejected", desk),
      ).toMatchObject({ plan });
    });

    test("`once` holds for the run, but only when accepted", async () => {
      answering("decline");
      await expectRefused(hosted.call("desk__edit", { id: "a" }), "approval_rejected", desk);
      answering("accept");
      for (const id of ["b", "c", "b"]) await expectAllowed(hosted.call("desk__edit", { id }));
      expect(hosted.questions).toEqual([expect.stringContaining("rest of this run")]);
    });

    test("a call that needs a signature is not put to the client", async () => {
      answering("accept");
      await expectParked(hosted.call("desk__wipe"), desk);
      expect(hosted.questions).toEqual([]);
    });
  });
});

test("with `list: reachable`, a client that lists once can use a later step; `ask` overrides the default", async () => {
  const workflow = WORKFLOW.replace("description:", "ask: false\n    description:").replace(
    "dig: {",
    "dig: { ask: true,",
  );
  const hosted = await hostV1(deskProject(`list: reachable${workflow}`), "helper");
  const { tools } = await hosted.client.listTools();
  expect(tools.map(({ name }) => name).sort()).toEqual(EVERY_TOOL);
  expect(tools.at(-1).description).toContain("change: Edits records. Tools: desk__edit.");
  await expectRefused(hosted.call("desk__edit"), "tool_not_granted", desk);
  hosted.answer = () => "decline";
  await expectRefused(hosted.request("dig"), "approval_rejected", desk);
  await expectAllowed(hosted.request("change"));
  await expectAllowed(hosted.call("desk__edit"));
  await expectAllowed(hosted.request("finish"));
  await expectRefused(hosted.request("look"), "tool_not_granted", desk);
  expect(hosted.questions).toHaveLength(1);
});

test("a client that cannot ask is given the command, which decides calls and steps", async () => {
  const workflow = WORKFLOW.replace("desk.edit: {}", "desk.edit: { approval: once }");
  const project = deskProject(workflow);
  const hosted = await hostV1(project, "helper", { elicits: false });
  await addApprovers({ project }, "ada");
  for (const attempt of [() => hosted.request("change"), () => hosted.call("desk__edit", { id: "a" })]) {
    const { plan, message } = await expectRefused(attempt(), "approval_required", desk);
    expect(message).toContain(`remit approve ${plan} --as ada`);
    await approve({ project }, plan, "ada");
    await expectAllowed(attempt());
  }
  await expectAllowed(hosted.call("desk__edit", { id: "b" }));
});

test("an answer that comes after the client gave up sends nothing, and counts for the next try", async () => {
  const project = deskProject(ASKING);
  const raw = await new RawLines(project, "--agent", "helper").greet({ elicitation: {} });
  raw.write({ id: "slow", method: "tools/call", params: { name: "desk__send", arguments: {} } });
  const question = await raw.next(({ method }) => method === "elicitation/create");
  raw.write({ method: "notifications/cancelled", params: { requestId: "slow" } });
  raw.write({ id: question.id, result: { action: "accept", content: {} } });
  await eventually(async () => JSON.parse(await project.succeed("plans", "--json")).plans).toMatchObject([
    { state: "approved" },
  ]);
  expect(desk.calls()).toEqual([]);
  await expectAllowed(raw.call("desk__send"));
  expect(desk.calls()).toHaveLength(1);
});

test("a confirmation never stands in for a signature", async () => {
  const project = deskProject(ASKING);
  const raw = new RawLines(project, "--agent", "helper");
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
  };
  const plan = await expectParked(raw.call("desk__wipe", {}, { _meta }), desk);
  const { hash } = JSON.parse(await project.succeed("plans", plan, "--json"));
  const accepted = {
    _meta,
    requestState: `remit_confirm:${plan}:${hash}`,
    inputResponses: { remit_confirm: { action: "accept" } },
  };
  expect(await expectParked(raw.call("desk__wipe", {}, accepted), desk)).toBe(plan);
});
