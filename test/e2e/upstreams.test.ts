import { beforeAll, describe, expect, test } from "vitest";
import {
  eventually,
  expectAllowed,
  expectRefused,
  Fixture,
  type Grant,
  type Remit,
  serve,
  tool,
} from "../support/index.ts";

const env = { LOCAL_KEY: "local-key-5d1e90b3", REMOTE_KEY: "remote-key-a47c02f8" };
const tools = {
  echo: tool({ "text?": "string" }),
  leak: tool({}, { leak: true }),
  hang: tool({}, { hang: true }),
  crash: tool({}, { crash: true }),
};
const declared =
  "{ echo: { effect: read }, leak: { effect: read }, hang: { effect: write }, crash: { effect: write } }";
const local = new Fixture({ tools });
const pooled = new Fixture({ tools });
const per_run = new Fixture({ tools });
const remote = new Fixture({ tools });
const streaming = new Fixture({ tools, eventStream: true });
const doomed = new Fixture({ tools });
let doomedServer: { url: string; host: string; stop(): Promise<void> };
let remit: Remit;
let grant: Grant;

const start = (user = "ana") => remit.startRun("worker", { user });

beforeAll(async () => {
  const servers = await Promise.all([remote, streaming, doomed].map((fixture) => fixture.listen()));
  doomedServer = servers[2];
  remit = await serve(
    `
version: 1
name: upstreams
servers:
  local:
    command: node
    args: ${local.args}
    env: { LOCAL_KEY: "\${LOCAL_KEY}" }
    tools: ${declared}
  pooled: { command: node, args: ${pooled.args}, isolation: shared, timeout: 3s, tools: ${declared} }
  per_run: { command: node, args: ${per_run.args}, isolation: run, tools: ${declared} }
  remote:
    url: ${servers[0].url}
    headers: { Authorization: "Bearer \${REMOTE_KEY}" }
    tools: ${declared}
  streaming: { url: "${servers[1].url}", tools: ${declared} }
  doomed: { url: "${doomedServer.url}", tools: ${declared} }
roles: { staff: [local.*, pooled.*, per_run.*, remote.*, streaming.*, doomed.*] }
users: { ana: { roles: [staff] }, ben: { roles: [staff] } }
budgets:
  work:
    writes: { run: 100 }
    destinations: { "${doomedServer.host}": { minute: 1000 } }
agents:
  worker:
    budget: work
    start: work
    steps:
      work: { allow: { local.*: {}, pooled.*: {}, per_run.*: {}, remote.*: {}, streaming.*: {}, doomed.*: {} } }
`,
    { env },
  );
  grant = await start();
});

test.each(["local", "remote", "streaming"])(
  "concurrent calls to %s each get their own answer",
  async (server) => {
    const texts = Array.from({ length: 20 }, (_, index) => `${server} ${index} ✓`);
    const params = (text) => ({ name: `${server}__echo`, arguments: { text } });
    // All under one JSON-RPC id, as separate clients might send them.
    const echo = (text) =>
      remit.mcp(grant, { jsonrpc: "2.0", id: 7, method: "tools/call", params: params(text) });
    const replies = await Promise.all(texts.map(echo));
    expect(replies.map(({ body }) => [body.id, body.result.structuredContent.text])).toEqual(
      texts.map((text) => [7, text]),
    );
    expect({ local, remote, streaming }[server].calls()).toHaveLength(20);
  },
);

describe("credentials", () => {
  test("an HTTP server gets its own header, never the caller's token", async () => {
    await expectAllowed(remit.call(grant, "remote__echo"));
    await expectAllowed(remit.call(grant, "streaming__echo"));
    expect(remote.messages().at(-1).headers.authorization).toBe(`Bearer ${env.REMOTE_KEY}`);
    expect(streaming.messages().at(-1).headers).not.toHaveProperty("authorization");
    expect(remote.log()).not.toContain(grant.token);
  });

  test("a process gets its own secrets and no others, and runs in the project's folder", async () => {
    await expectAllowed(remit.call(grant, "local__echo"));
    await expectAllowed(remit.call(grant, "pooled__echo"));
    expect(local.processes().at(-1)).toMatchObject({
      env: { LOCAL_KEY: env.LOCAL_KEY },
      cwd: remit.project.folder,
    });
    expect(local.log()).not.toContain(env.REMOTE_KEY);
    expect(pooled.log()).not.toContain(env.LOCAL_KEY);
    expect(pooled.processes().at(-1).env).not.toHaveProperty("REMIT_STATE");
  });

  test("a secret that a server echoes reaches no result, log, record or lock file", async () => {
    const results = [
      await expectAllowed(remit.call(grant, "local__leak")),
      await expectAllowed(remit.call(grant, "remote__leak")),
    ];
    expect(results[0].structuredContent.env).toHaveProperty("LOCAL_KEY");
    expect(results[1].structuredContent.headers).toHaveProperty("authorization");
    const { process: server, project } = remit;
    const outputs = [
      results,
      server.stdout,
      server.stderr,
      await project.audit(),
      project.read("remit.lock"),
    ];
    for (const secret of Object.values(env)) expect(JSON.stringify(outputs)).not.toContain(secret);
  });
});

test.each([
  ["local", 2],
  ["pooled", 1],
  ["per_run", 3],
])("for three runs of two users, %s uses %i processes", async (server, count) => {
  for (const user of ["ana", "ana", "ben"])
    await expectAllowed(remit.call(await start(user), `${server}__echo`));
  const calls = { local, pooled, per_run }[server].messages().filter(({ method }) => method === "tools/call");
  expect(new Set(calls.map(({ pid }) => pid)).size).toBe(count);
});

describe("failure", () => {
  async function expectOutcome({ decision }, outcome) {
    const outcomes = () => remit.project.audit({ grant: grant.grant, kind: "outcome" });
    await eventually(outcomes).toContainEqual(expect.objectContaining({ decision, outcome }));
  }

  test("a write whose server dies is reported as unknown and not resent; the server comes back", async () => {
    const { refusal } = await remit.call(grant, "local__crash");
    expect(refusal.code).toBe("outcome_unknown");
    await expectOutcome(refusal, "unknown");
    await eventually(async () => (await remit.call(grant, "local__echo")).result.structuredContent).toEqual(
      {},
    );
    expect(local.calls().filter(({ name }) => name === "crash")).toHaveLength(1);
  });

  test("a write that hangs times out as unknown, and holds up no other call", async () => {
    const hanging = remit.call(grant, "pooled__hang");
    await expectAllowed(remit.call(grant, "pooled__echo"));
    expect((await hanging).refusal.code).toBe("outcome_unknown");
  });

  test("a server that is down is unavailable, and the others still answer", async () => {
    await doomedServer.stop();
    await expectRefused(remit.call(grant, "doomed__echo"), "upstream_unavailable", doomed);
    await expectAllowed(remit.call(grant, "remote__echo"));
  });
});

test("stopping Remit leaves no server process behind", async () => {
  const isRunning = ({ pid }) => {
    try {
      return process.kill(pid, 0);
    } catch {
      return false;
    }
  };
  const running = () => [local, pooled, per_run].flatMap((fixture) => fixture.processes()).filter(isRunning);
  await expectAllowed(remit.call(grant, "pooled__echo"));
  expect(running()).not.toEqual([]);
  await remit.stop();
  await eventually(running).toEqual([]);
});
