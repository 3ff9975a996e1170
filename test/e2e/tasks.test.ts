import { beforeAll, describe, expect, test } from "vitest";
import {
  EverythingServer,
  expectAllowed,
  expectRefused,
  joinRun,
  Puppet,
  type Remit,
  received,
  STATELESS,
  serve,
} from "../support/index.ts";

const old = new Puppet("old");
const fresh = new Puppet("new");
const everything = new EverythingServer();
const SECRET = "salary-9000";
const result = {
  content: [{ type: "text", text: `pay: ${SECRET}` }],
  structuredContent: { id: 7, pay: SECRET },
};
const task = { status: "completed", statusMessage: `found ${SECRET}` };
let remit: Remit;

beforeAll(async () => {
  remit = await serve(`
version: 1
name: tasks
servers:
  old: { command: node, args: ${old.args}, tools: { play: { effect: read } } }
  new: { command: node, args: ${fresh.args}, asks: [elicitation], tools: { play: { effect: read } } }
  real: { command: node, args: ${everything.args}, tools: { simulate-research-query: { effect: read } } }
roles: { staff: [old.*, new.*, real.*] }
users: { ana: { roles: [staff] } }
agents:
  open:
    start: first
    steps:
      first:
        allow: { old.play: { calls: 1 }, new.play: { calls: 1 }, new.ask:elicitation: { calls: 1 }, real.*: {} }
        next: [second]
      second: { allow: { old.play: {}, new.play: {} } }
  narrow:
    start: first
    steps:
      first: { allow: { old.play: { fields: [id] }, new.play: { fields: [id] } }, next: [second] }
      second: { allow: { old.play: {} } }
  small: { steps: { work: { allow: { new.play: { bytes: 500 } } } } }
`);
}, 120_000);

describe.each([
  {
    revision: "2025-11-25",
    name: "old__play",
    server: old,
    methods: ["tasks/get", "tasks/result", "tasks/cancel"],
  },
  {
    revision: STATELESS,
    name: "new__play",
    server: fresh,
    methods: ["tasks/get", "tasks/update", "tasks/cancel"],
  },
])("a task in $revision", ({ revision, name, server, methods }) => {
  async function begin(agent) {
    const peer = await joinRun(remit, agent, revision);
    const started = await expectAllowed(
      peer.call(name, { task, result }, revision === STATELESS ? {} : { task: {} }),
    );
    const { taskId } = started.task ?? started;
    const touch = (who = peer) => Promise.all(methods.map((method) => who.rpc(method, { taskId })));
    return { peer, started, touch };
  }
  const touched = () => methods.flatMap((method) => received(server, method));
  const codesOf = (replies) => replies.map(({ refusal }) => refusal?.code);
  const notGranted = methods.map(() => "tool_not_granted");

  test("gives its result, also after a renewal, and counts once", async () => {
    const { peer, touch } = await begin("open");
    peer.grant = await remit.renew(peer.grant);
    const replies = await touch();
    expect(replies.map(({ error }) => error)).toEqual([undefined, undefined, undefined]);
    expect(revision === STATELESS ? replies[0].result.result : replies[1].result).toEqual(result);
    await expectRefused(peer.call(name), "budget_exceeded", server);
    const [first, ...later] = await remit.project.audit({ run: peer.grant.run, kind: "call" });
    expect(later.filter(({ allowed }) => allowed).map(({ continues }) => continues)).toEqual(
      methods.map(() => first.decision),
    );
  });

  test("does not exist for another run or step", async () => {
    const { peer, touch } = await begin("open");
    expect(codesOf(await touch(await joinRun(remit, "open", revision)))).toEqual(notGranted);
    peer.grant = await remit.enterStep(peer.grant, "second");
    expect(codesOf(await touch())).toEqual(notGranted);
    expect(touched()).toEqual([]);
  });

  test("is out of reach after a revocation", async () => {
    const { peer, touch } = await begin("open");
    await remit.project.succeed("revoke", "run", peer.grant.run);
    expect((await touch()).map(({ status }) => status)).toEqual([401, 401, 401]);
    expect(touched()).toEqual([]);
  });

  test("is held to `fields`", async () => {
    const { started, touch } = await begin("narrow");
    const seen = JSON.stringify([started, await touch()]);
    expect(seen).not.toContain(SECRET);
    expect(seen).toContain('"structuredContent":{"id":7}');
  });
});

test("tasks/list shows a step its own tasks, held to `fields`", async () => {
  const [own, other] = [await joinRun(remit, "narrow"), await joinRun(remit, "narrow")];
  const started = await expectAllowed(own.call("old__play", { task }, { task: {} }));
  await expectAllowed(other.call("old__play", { task }, { task: {} }));
  expect((await own.rpc("tasks/list")).result.tasks).toEqual([
    { taskId: started.task.taskId, status: "completed" },
  ]);
});

test("a call cannot attach itself to another's task through _meta", async () => {
  const _meta = { "io.modelcontextprotocol/related-task": { taskId: "theirs" }, trace: 1 };
  await expectAllowed((await joinRun(remit, "open")).call("old__play", {}, { _meta }));
  expect(received(old, "tools/call")[0].params._meta).toEqual({ trace: 1 });
});

test("a task's question needs a grant, and counts once however often it is polled", async () => {
  const asking = {
    status: "input_required",
    inputRequests: { q: { method: "elicitation/create", params: { message: "Sure?" } } },
  };
  const peer = await joinRun(remit, "open", STATELESS);
  const { taskId } = await expectAllowed(peer.call("new__play", { task: asking }));
  for (const _ of [1, 2])
    expect(await expectAllowed(peer.rpc("tasks/get", { taskId }))).toMatchObject(asking);
  const inputResponses = { q: { action: "accept" } };
  await expectAllowed(peer.rpc("tasks/update", { taskId, inputResponses }));
  expect(received(fresh, "tasks/update")).toMatchObject([{ params: { inputResponses } }]);

  const narrow = await joinRun(remit, "narrow", STATELESS);
  const other = await expectAllowed(narrow.call("new__play", { task: asking }));
  expect((await narrow.rpc("tasks/get", { taskId: other.taskId })).refusal.code).toBe("tool_not_granted");
});

test("a result that calls itself a task does not get round `bytes`", async () => {
  const large = {
    resultType: "task",
    taskId: "t",
    status: "working",
    content: [{ type: "text", text: "x".repeat(2000) }],
  };
  const { text } = await (await joinRun(remit, "small", STATELESS)).call("new__play", { result: large });
  expect(text).not.toContain("xxxx");
});

test("a task of 2026-07-28 is refused by name for an earlier client", async () => {
  const { text } = await (await joinRun(remit, "open")).call("new__play", { task });
  expect(text).toMatch(/tasks extension.*cannot be translated/);
});

test("a task of server-everything runs to its result", async () => {
  const peer = await joinRun(remit, "open");
  const started = await expectAllowed(
    peer.call("real__simulate-research-query", { topic: "owls" }, { task: {} }),
  );
  const { content } = await expectAllowed(peer.rpc("tasks/result", { taskId: started.task.taskId }));
  expect(content[0].text).toContain("owls");
});

describe("logs and progress", () => {
  const notify = [
    { method: "notifications/message", params: { level: "error", data: SECRET } },
    { method: "notifications/progress", params: { progress: 1, message: SECRET } },
    { method: "notifications/vendor", params: { data: SECRET } },
  ];
  const more = { _meta: { progressToken: "p", "io.modelcontextprotocol/logLevel": "debug" } };
  const bare = { method: "notifications/progress", params: { progress: 1, progressToken: "p" } };

  describe.each([
    ["2025-11-25", "old__play"],
    [STATELESS, "new__play"],
  ])("in %s", (revision, name) => {
    test("pass whole without `fields`", async () => {
      const peer = await joinRun(remit, "open", revision);
      await expectAllowed(peer.call(name, { notify }, more));
      expect(peer.heard).toHaveLength(2);
      expect(peer.paramsOf("notifications/message")).toEqual([notify[0].params]);
      expect(peer.paramsOf("notifications/progress")).toEqual([{ ...bare.params, message: SECRET }]);
    });

    test("lose their text under `fields`", async () => {
      const peer = await joinRun(remit, "narrow", revision);
      await expectAllowed(peer.call(name, { notify }, more));
      expect(peer.heard).toEqual([{ jsonrpc: "2.0", ...bare }]);
    });
  });

  test("keep to their call's `fields` when the session has moved to a wider step", async () => {
    const peer = await joinRun(remit, "narrow");
    const gate = old.gate();
    const call = peer.call("old__play", { after: gate.after, notify }, more);
    await gate.reached();
    peer.grant = await remit.enterStep(peer.grant, "second");
    await peer.rpc("ping");
    gate.open();
    await call;
    expect(peer.heard).toEqual([{ jsonrpc: "2.0", ...bare }]);
  });
});
