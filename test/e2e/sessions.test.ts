import { once } from "node:events";
import { request } from "node:http";
import { beforeAll, describe, expect, test } from "vitest";
import { ROUTES } from "../../src/api/routes.ts";
import {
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

const one = new Puppet("old");
const two = new Puppet("old");
const CHANGED = "notifications/tools/list_changed";
let remit: Remit;

beforeAll(async () => {
  remit = await serve(`
version: 1
name: sessions
servers:
  one: { command: node, args: ${one.args}, asks: [roots], tools: { play: { effect: read } } }
  two: { command: node, args: ${two.args}, tools: { play: { effect: read } } }
roles: { staff: [one.*, two.*] }
users: { ana: { roles: [staff] } }
agents:
  both: { steps: { work: { allow: { one.*: {}, two.*: {} } } } }
  mover:
    start: first
    steps:
      first: { allow: { one.play: {} }, next: [second] }
      second: { allow: { two.play: {} } }
`);
}, 120_000);

describe("a session", () => {
  test("that is unknown, another run's or ended gets 404, and a new handshake works", async () => {
    const [peer, other] = [await joinRun(remit, "both"), await joinRun(remit, "both")];
    const own = peer.session;
    expect((await peer.http("DELETE")).status).toBe(200);
    for (const session of ["unknown", other.session, own]) {
      peer.session = session;
      expect((await expectUnseen(peer.call("one__play"), one)).status).toBe(404);
      expect((await peer.http("GET")).status).toBe(404);
      expect((await peer.http("DELETE")).status).toBe(404);
    }
    peer.session = undefined;
    await peer.open();
    await expectAllowed(peer.call("one__play"));
    await expectAllowed(other.call("one__play"));
  });

  test("is no authority without a token", async () => {
    const peer = await joinRun(remit, "both");
    peer.grant = { token: "" };
    expect((await expectUnseen(peer.call("one__play"), one)).status).toBe(401);
    expect((await peer.http("GET")).status).toBe(401);
  });

  test("follows its run to the next step, hears of it, and is refused a tool from its stale list", async () => {
    const peer = await joinRun(remit, "mover");
    await peer.listen();
    peer.grant = await remit.enterStep(peer.grant, "second");
    await expectAllowed(peer.call("two__play"));
    await expectRefused(peer.call("one__play"), "tool_not_granted", one);
    await eventually(() => peer.paramsOf(CHANGED).length).toBeGreaterThan(0);
  });

  test("hears of a revocation and loses its stream, in either revision, while others hear nothing", async () => {
    const [peer, other] = [await joinRun(remit, "both"), await joinRun(remit, "both")];
    const modern = await joinRun(remit, "both", STATELESS);
    const { response, ended } = await peer.listen();
    expect(response.headers.get("content-type")).toBe("text/event-stream; charset=utf-8");
    await other.listen();
    const listening = modern.rpc("subscriptions/listen", { notifications: { toolsListChanged: true } });
    await eventually(() => modern.heard).toHaveLength(1);
    for (const { grant } of [peer, modern]) await remit.project.succeed("revoke", "run", grant.run);
    await Promise.all([ended, listening]);
    expect([peer, modern, other].map((each) => each.paramsOf(CHANGED).length)).toEqual([1, 1, 0]);
  });
});

test("a cancellation reaches only its own call's server, under the id that the server saw", async () => {
  const [peer, stranger] = [await joinRun(remit, "both"), await joinRun(remit, "both")];
  const [first, second] = [one.gate(), two.gate()];
  const cancelled = peer.rpc(
    "tools/call",
    { name: "one__play", arguments: { after: first.after } },
    { id: 500 },
  );
  const kept = peer.rpc(
    "tools/call",
    { name: "two__play", arguments: { after: second.after } },
    { id: "500" },
  );
  await Promise.all([first.reached(), second.reached()]);
  await stranger.notify("notifications/cancelled", { requestId: "500" });
  await peer.notify("notifications/cancelled", { requestId: 500 });
  await eventually(() => received(one, "notifications/cancelled")).toMatchObject([
    { params: { requestId: received(one, "tools/call")[0].id } },
  ]);
  expect((await cancelled).result).toBeUndefined();
  second.open();
  await expectAllowed(kept);
  expect(received(two, "notifications/cancelled")).toEqual([]);
  const { run } = peer.grant;
  expect(await remit.project.audit({ run, kind: "call" })).toHaveLength(2);
  expect(await remit.project.audit({ run, kind: "outcome", tool: "one.play" })).toMatchObject([
    { outcome: "cancelled" },
  ]);
});

test("progress reaches only its caller, in order, though two callers chose the same token", async () => {
  const peers = [await joinRun(remit, "both"), await joinRun(remit, "both")];
  const gate = two.gate();
  const steps = (peer) => [1, 2, 3].map((progress) => ({ progress, message: peer.grant.run }));
  const calls = peers.map((peer) => {
    const notify = steps(peer).map((params) => ({ method: "notifications/progress", params }));
    return peer.call("two__play", { after: gate.after, notify }, { _meta: { progressToken: 1 } });
  });
  await eventually(() => two.calls()).toHaveLength(2);
  gate.open();
  await Promise.all(calls);
  for (const peer of peers)
    expect(peer.paramsOf("notifications/progress")).toEqual(
      steps(peer).map((step) => ({ ...step, progressToken: 1 })),
    );
});

test("logs keep to the session's level", async () => {
  const peer = await joinRun(remit, "both");
  await peer.rpc("logging/setLevel", { level: "warning" });
  await peer.call("two__play", {
    notify: ["info", "error"].map((level) => ({ method: "notifications/message", params: { level } })),
  });
  expect(peer.paramsOf("notifications/message")).toEqual([{ level: "error" }]);
});

describe("every HTTP route", () => {
  const routes = [...ROUTES, ...["POST", "GET", "DELETE"].map((method) => ({ method, path: "/mcp" }))];

  // fetch does not let a caller set Host.
  async function statusOf({ method, path }, headers) {
    const [response] = await once(
      request(remit.url + path.replace(/:\w+/g, "x"), { method, headers }).end(),
      "response",
    );
    return response.resume().statusCode;
  }

  test.each(routes)("$method $path turns away a foreign Origin or Host", async (route) => {
    const { port } = new URL(remit.url);
    const rebound = `evil.example:${port}`;
    for (const headers of [
      { origin: "https://evil.example" },
      { origin: "null" },
      { origin: "http://127.0.0.1:1" },
      { host: rebound },
      { host: rebound, origin: `http://${rebound}` },
      { host: `localhost.evil.example:${port}` },
    ])
      expect(await statusOf(route, headers), JSON.stringify(headers)).toBe(403);
    for (const headers of [{ origin: remit.url }, { host: `localhost:${port}` }])
      expect([200, 401, 404]).toContain(await statusOf(route, headers));
  });
});

test("a session outlives a restart, with its client's capabilities", async () => {
  const peer = await joinRun(remit, "both");
  await remit.restart();
  peer.answer = { roots: [] };
  const { structuredContent } = await expectAllowed(
    peer.call("one__play", { ask: { method: "roots/list" } }),
  );
  expect(structuredContent).toEqual({ result: peer.answer });
});
