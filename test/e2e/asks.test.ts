import { beforeAll, describe, expect, test } from "vitest";
import {
  EverythingServer,
  eventually,
  expectAllowed,
  expectRefused,
  expectUnseen,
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
const ASKS = Object.entries({
  sampling: "sampling/createMessage",
  elicitation: "elicitation/create",
  roots: "roots/list",
});
const sampling = { method: "sampling/createMessage", params: { messages: [], maxTokens: 5 } };
const needs = { sure: { method: "elicitation/create", params: { message: "Sure?" } } };
const inputResponses = { sure: { action: "accept" } };
let remit: Remit;

beforeAll(async () => {
  const puppet = ({ args }) =>
    `{ command: node, args: ${args}, asks: [sampling, elicitation, roots], tools: { play: { effect: read } } }`;
  remit = await serve(`
version: 1
name: asks
servers:
  old: ${puppet(old)}
  cancelled: ${puppet(old)}
  new: ${puppet(fresh)}
  real:
    command: node
    args: ${everything.args}
    asks: [sampling]
    tools: { trigger-sampling-request: { effect: read } }
roles: { staff: [old.*, cancelled.*, new.*, real.*] }
users: { ana: { roles: [staff] } }
agents:
  trusting:
    start: first
    steps:
      first: { allow: { old.*: {}, cancelled.*: {}, new.*: {}, real.*: {} }, next: [second] }
      second: { allow: { new.*: {} } }
  wary:
    start: first
    steps:
      first: { allow: { old.play: {}, new.play: {}, real.ask:sampling: {} }, next: [second] }
      second: { allow: { old.*: {} } }
  metered:
    steps:
      work:
        allow:
          old.play: {}
          old.ask:sampling: { calls: 1, args: { maxTokens: { max: 10 } } }
          new.play: { calls: 2 }
          new.ask:elicitation: { calls: 1 }
`);
}, 120_000);

/** What the server got in answer to its request. */
const answerTo = async (peer, ask, more = {}) =>
  (await expectAllowed(peer.call("old__play", { ask, ...more }))).structuredContent;
const recordsOf = ({ grant }, tool) => remit.project.audit({ run: grant.run, kind: "call", tool });

describe("a server's request", () => {
  test.each(ASKS)("for %s passes where the step grants it, and is recorded", async (name, method) => {
    const peer = await joinRun(remit, "trusting");
    peer.answer = { mark: name };
    expect(await answerTo(peer, { method, params: {} })).toEqual({ result: { mark: name } });
    expect(await recordsOf(peer, `old.ask:${name}`)).toMatchObject([{ allowed: true }]);
  });

  test.each(ASKS)(
    "for %s is refused without a grant for that server, and is recorded",
    async (name, method) => {
      const peer = await joinRun(remit, "wary");
      expect((await answerTo(peer, { method })).error.message).toContain(`Remit refuses ${method}`);
      expect(peer.heard).toEqual([]);
      expect(await recordsOf(peer, `old.ask:${name}`)).toMatchObject([
        { allowed: false, code: "tool_not_granted" },
      ]);
    },
  );

  test.each(["tasks/list", "sampling", "vendor/anything"])("named %s never passes", async (method) => {
    const peer = await joinRun(remit, "trusting");
    expect((await answerTo(peer, { method })).error.message).toContain("Remit refuses");
    expect(peer.heard).toEqual([]);
  });

  test("is held to its rule's constraints and count", async () => {
    const peer = await joinRun(remit, "metered");
    expect((await answerTo(peer, { ...sampling, params: { maxTokens: 11 } })).error.message).toContain(
      "maxTokens",
    );
    expect(await answerTo(peer, sampling)).toEqual({ result: {} });
    expect((await answerTo(peer, sampling)).error).toBeDefined();
    expect(peer.heard).toHaveLength(1);
  });

  test("does not go to a client that lacks the capability", async () => {
    const peer = await joinRun(remit, "trusting", "2025-11-25", {});
    expect((await answerTo(peer, sampling)).error.message).toContain("does not support");
    expect(peer.heard).toEqual([]);
  });

  test("is refused by name for a client of 2026-07-28", async () => {
    const peer = await joinRun(remit, "trusting", STATELESS);
    expect((await answerTo(peer, sampling)).error.message).toContain(
      "cannot translate sampling/createMessage",
    );
    expect(peer.heard).toEqual([]);
  });

  test("from server-everything gets the client's answer", async () => {
    const peer = await joinRun(remit, "trusting");
    peer.answer = { role: "assistant", model: "m", content: { type: "text", text: "forty-two" } };
    const { content } = await expectAllowed(peer.call("real__trigger-sampling-request", { prompt: "Why?" }));
    expect(content[0].text).toContain("forty-two");
  });

  test("is refused once the run has ended", async () => {
    const peer = await joinRun(remit, "trusting");
    const gate = old.gate();
    const answer = answerTo(peer, sampling, { after: gate.after });
    await gate.reached();
    await remit.asAgent("trusting", `DELETE /v1/runs/${peer.grant.run}`);
    gate.open();
    expect((await answer).error.message).toContain("has ended");
    expect(peer.heard).toEqual([]);
  });

  test("gains nothing from a step that was entered after its call", async () => {
    const peer = await joinRun(remit, "wary");
    const gate = old.gate();
    const answer = answerTo(peer, sampling, { after: gate.after });
    await gate.reached();
    peer.grant = await remit.enterStep(peer.grant, "second");
    await peer.rpc("ping");
    gate.open();
    expect((await answer).error).toBeDefined();
    expect(peer.heard).toEqual([]);
  });

  test.each([
    ["old", "still waits"],
    ["cancelled", "has cancelled"],
  ])("of %s never reaches a bystander on the same process, when its caller %s", async (server) => {
    const [caller, bystander] = [await joinRun(remit, "trusting"), await joinRun(remit, "trusting")];
    const [first, second] = [old.gate(), old.gate()];
    const name = `${server}__play`;
    const asking = caller.rpc(
      "tools/call",
      { name, arguments: { after: first.after, ask: sampling } },
      { id: 9 },
    );
    await first.reached();
    const waiting = bystander.call(name, { after: second.after });
    await second.reached();
    if (server === "cancelled") await caller.notify("notifications/cancelled", { requestId: 9 });
    first.open();
    await eventually(() => received(old, undefined)).toHaveLength(1);
    second.open();
    await Promise.all([asking, waiting]);
    expect(bystander.heard).toEqual([]);
    expect(received(old, undefined)[0].error.message).toContain("cannot tell which caller");
  });
});

describe("a call of several rounds", () => {
  const begin = async (agent) => {
    const peer = await joinRun(remit, agent, STATELESS);
    const { requestState } = await expectAllowed(peer.call("new__play", { needs }));
    return { peer, more: { requestState, inputResponses } };
  };
  const expectVoid = async (pending) =>
    expect((await expectUnseen(pending, fresh)).error?.message).toContain("requestState");

  test("keeps the server's state from the caller, and counts once, as does its question", async () => {
    const { peer, more } = await begin("metered");
    expect(more.requestState).not.toContain("server");
    expect((await expectAllowed(peer.call("new__play", { needs }, more))).structuredContent).toEqual({
      inputResponses,
    });
    expect(received(fresh, "tools/call")[1].params.requestState).toBe("the server's state");
    const [first, second] = await recordsOf(peer, "new.play");
    expect(second.continues).toBe(first.decision);
    expect((await peer.call("new__play", { needs })).refusal).toMatchObject({ code: "budget_exceeded" });
    expect(fresh.calls()).toHaveLength(3);
    await expectRefused(peer.call("new__play"), "budget_exceeded", fresh);
  });

  test("goes on once, however many try at the same time", async () => {
    const { peer, more } = await begin("trusting");
    const replies = await Promise.all(
      Array.from({ length: 10 }, () => peer.call("new__play", { needs }, more)),
    );
    expect(replies.filter(({ result }) => result)).toHaveLength(1);
    expect(fresh.calls()).toHaveLength(2);
    await expectVoid(peer.call("new__play", { needs }, more));
  });

  test("goes on after a renewal, but not with other arguments, the server's state or another run", async () => {
    const { peer, more } = await begin("trusting");
    const stranger = await joinRun(remit, "trusting", STATELESS);
    await expectVoid(stranger.call("new__play", { needs }, more));
    await expectVoid(peer.call("new__play", { needs, other: 1 }, more));
    await expectVoid(peer.call("new__play", { needs }, { ...more, requestState: "the server's state" }));
    peer.grant = await remit.renew(peer.grant);
    await expectAllowed(peer.call("new__play", { needs }, more));
  });

  test("does not go on in another step", async () => {
    const { peer, more } = await begin("trusting");
    peer.grant = await remit.enterStep(peer.grant, "second");
    await expectVoid(peer.call("new__play", { needs }, more));
  });

  test("does not go on after a revocation", async () => {
    const { peer, more } = await begin("trusting");
    await remit.project.succeed("revoke", "grant", peer.grant.grant);
    expect((await expectUnseen(peer.call("new__play", { needs }, more), fresh)).status).toBe(401);
  });

  test("shows no question that is not granted, even when it is repeated under an idempotency key", async () => {
    const peer = await joinRun(remit, "wary", STATELESS);
    const call = () => peer.call("new__play", { needs }, { _meta: { "remit/idempotency-key": "k" } });
    for (const { refusal, text } of [await call(), await call()]) {
      expect(text).not.toMatch(/Sure\?|server's state/);
      expect(refusal).toBeDefined();
    }
    const declared = received(fresh, "tools/call").map(({ params }) =>
      Object.keys(params._meta["io.modelcontextprotocol/clientCapabilities"]),
    );
    expect(declared).toEqual([["extensions"]]);
  });

  test("carries an answer that nobody asked for only as its question would pass", async () => {
    const roots = { where: { roots: [{ uri: "file:///" }] } };
    const { peer, more } = await begin("metered");
    await expectRefused(peer.call("new__play", {}, { inputResponses: roots }), "tool_not_granted", fresh);
    await expectRefused(peer.call("new__play", {}, { inputResponses }), "budget_exceeded", fresh);
    await expectRefused(
      peer.call("new__play", { needs }, { ...more, inputResponses: { ...inputResponses, ...roots } }),
      "tool_not_granted",
      fresh,
    );
    const trusting = await joinRun(remit, "trusting", STATELESS);
    const { structuredContent } = await expectAllowed(
      trusting.call("new__play", {}, { inputResponses: { ...roots, odd: { path: "/" } } }),
    );
    expect(structuredContent).toEqual({ inputResponses: roots });
  });

  test("is refused by name for a client before 2026-07-28", async () => {
    const { result, text } = await (await joinRun(remit, "trusting")).call("new__play", { needs });
    expect(result.isError).toBe(true);
    expect(text).toMatch(/input_required.*cannot be translated/);
  });
});
