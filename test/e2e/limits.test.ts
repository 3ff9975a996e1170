import { beforeAll, expect, test } from "vitest";
import {
  eventually,
  expectAllowed,
  expectUnseen,
  Fixture,
  type Grant,
  type Remit,
  serve,
  tool,
} from "../support/index.ts";

const app = new Fixture({
  tools: {
    echo: tool({ "value?": {} }),
    flood: tool({}, { result: { content: [{ type: "text", text: "x".repeat(200_000) }] } }),
    hang: tool({}, { hang: true }),
  },
});
let remit: Remit;
let grant: Grant;

beforeAll(async () => {
  remit = await serve(`
version: 1
name: limits
limits: { request_bytes: 10000, result_bytes: 100000, json_depth: 16, calls_in_flight: 2, unauthenticated_per_minute: 5 }
servers:
  app:
    command: node
    args: ${app.args}
    prefix: false
    tools: { echo: { effect: read }, flood: { effect: read }, hang: { effect: read } }
roles: { staff: [app.*] }
users: { ana: { roles: [staff] } }
agents:
  worker:
    start: work
    steps:
      work: { allow: { app.*: {} } }
`);
  grant = await remit.startRun("worker", { user: "ana" });
});

const echo = (value) => remit.call(grant, "echo", { value });

test("a request of exactly the limit passes; one byte more is refused by the setting's name", async () => {
  const message = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "echo" } });
  const over = await expectUnseen(remit.mcp(grant, message.padEnd(10_001)), app);
  expect(over).toMatchObject({ status: 413, text: expect.stringContaining("request_bytes") });
  await expectAllowed(remit.mcp(grant, message.padEnd(10_000)));

  const run = await remit.asAgent("worker", "POST /v1/runs", { user: "ana", purpose: "x".repeat(10_000) });
  expect(run).toMatchObject({ status: 413, text: expect.stringContaining("request_bytes") });
});

test("JSON nested too deeply is refused by the setting's name", async () => {
  const nested = (depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
  expect((await expectUnseen(echo(nested(17)), app)).text).toContain("json_depth");
  await expectAllowed(echo(nested(8)));
});

test("a result over the limit is withheld by the setting's name, and the server stays usable", async () => {
  const { text } = await remit.call(grant, "flood");
  expect(text).toContain("result_bytes");
  expect(text).not.toContain("xxx");
  await eventually(async () => (await echo(1)).result.structuredContent).toEqual({ value: 1 });
});

test.each(["", "{", "null", "[]", '{"jsonrpc":"2.0","id":1,"method":"tools/call"}'])(
  "the malformed message %j gets a JSON-RPC error",
  async (message) => {
    const { status, error } = await expectUnseen(remit.mcp(grant, message), app);
    expect(status).toBeLessThan(500);
    expect([-32700, -32600, -32602]).toContain(error.code);
  },
);

test("a flood of bad tokens neither fills the journal nor locks out a good one", async () => {
  const statuses = [];
  for (let count = 0; count < 30; count++) statuses.push((await remit.call({ token: "bad" }, "echo")).status);
  expect(new Set(statuses)).toEqual(new Set([401, 429]));
  await expectAllowed(remit.call(await remit.startRun("worker", { user: "ana" }), "echo"));
  expect((await remit.project.audit({ code: "token_invalid" })).length).toBeLessThanOrEqual(10);
});

test("a call beyond those in flight is refused at once by the setting's name", async () => {
  const hanging = Promise.allSettled([remit.call(grant, "hang"), remit.call(grant, "hang")]);
  await eventually(() => app.calls()).toHaveLength(2);
  expect((await expectUnseen(echo(1), app)).text).toContain("calls_in_flight");
  await remit.restart("SIGKILL");
  await hanging;
});
