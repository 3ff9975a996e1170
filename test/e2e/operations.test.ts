import { execFileSync, spawnSync } from "node:child_process";
import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { expect, test } from "vitest";
import { eventually, expectAllowed, expectUnseen, Fixture, Project, Remit, tool } from "../support/index.ts";
import { Cluster, ON_POSTGRES } from "../support/postgres.ts";
import { onCleanup } from "../support/resources.ts";
import { RawLines } from "../support/stdio.ts";

const shop = new Fixture({
  tools: { read: tool(), slow: tool({}, { delayMs: 4000 }), hang: tool({}, { hang: true }) },
});
const ANA = { user: "ana" };

function node({ limits = "{}", env = {} } = {}) {
  const yaml = `
version: 1
name: operations
limits: ${limits}
servers:
  shop:
    command: node
    args: ${shop.args}
    tools: { read: { effect: read }, slow: { effect: read }, hang: { effect: read } }
roles: { staff: [shop.*] }
users: { ana: { roles: [staff] } }
agents: { reader: { start: read, steps: { read: { allow: { shop.*: {} } } } } }
`;
  return new Remit(new Project(yaml, { env }));
}

const statusOf = async (remit: Remit, path: string) => (await remit.request(`GET ${path}`)).status;

function statusFrom(url: string, options: object) {
  return new Promise((resolve, reject) => {
    (url.startsWith("https") ? httpsRequest : httpRequest)(url, { agent: false, ...options }, (response) =>
      resolve(response.resume().statusCode),
    )
      .on("error", reject)
      .end();
  });
}

test("while it drains, a node is alive and not ready, takes no new call, and finishes the old", async () => {
  const remit = await node().start("--drain", "30s");
  const grant = await remit.startRun("reader", ANA);
  const slow = remit.call(grant, "shop__slow");
  await eventually(() => shop.calls().length).toBe(1);
  const stopped = remit.stop();

  await eventually(() => statusOf(remit, "/readyz")).toBe(503);
  expect(await statusOf(remit, "/healthz")).toBe(200);
  expect(await expectUnseen(remit.call(grant, "shop__read"), shop)).toMatchObject({
    status: 503,
    body: { code: "draining" },
  });
  await expectAllowed(slow);
  await stopped;
  expect(remit.process.child.exitCode).toBe(0);
});

test("during --drain-delay, calls are served while readiness fails", async () => {
  const remit = await node().start("--drain-delay", "1m");
  const grant = await remit.startRun("reader", ANA);
  remit.process.child.kill();
  await eventually(() => statusOf(remit, "/readyz")).toBe(503);
  await expectAllowed(remit.call(grant, "shop__read"));
  await remit.stop();
});

test("past requests_in_flight, every door refuses at once, and the probes still answer", async () => {
  const remit = await node({ limits: "{ requests_in_flight: 2 }" }).start("--drain", "1s");
  const grant = await remit.startRun("reader", ANA);
  const lines = await new RawLines(remit.project, "--agent", "reader").greet();
  for (const id of ["a", "b"]) {
    remit.call(grant, "shop__hang").catch(() => {});
    lines.write({ id, method: "tools/call", params: { name: "shop__hang", arguments: {} } });
  }
  await eventually(() => shop.calls().length).toBe(4);

  for (const reply of [
    await expectUnseen(remit.call(grant, "shop__read"), shop),
    await remit.asAgent("reader", "POST /v1/runs", ANA),
  ]) {
    expect(reply).toMatchObject({ status: 429, body: { code: "overloaded" } });
    expect(reply.headers.get("retry-after")).toBe("1");
  }
  expect((await expectUnseen(lines.call("shop__read"), shop)).error.data.code).toBe("overloaded");
  expect([await statusOf(remit, "/healthz"), await statusOf(remit, "/readyz")]).toEqual([200, 200]);
  await Promise.all([remit.stop(), lines.process.stop()]);
});

test("past REMIT_STORE_QUEUE, calls are refused and not sent", async () => {
  const remit = await node({ env: { REMIT_STORE_QUEUE: "8" } }).start();
  const grant = await remit.startRun("reader", ANA);
  await expectAllowed(remit.call(grant, "shop__read"));
  const params = { name: "shop__read", arguments: {} };
  const batch = Array.from({ length: 40 }, (_, id) => ({ jsonrpc: "2.0", id, method: "tools/call", params }));
  const { body } = await remit.mcp(grant, batch);
  const codes = body.map(({ result }) => result._meta?.["remit/refusal"]?.code ?? "sent");
  expect(new Set(codes)).toEqual(new Set(["sent", "store_unavailable"]));
  expect(shop.calls()).toHaveLength(1 + codes.filter((code) => code === "sent").length);
  await expectAllowed(remit.call(grant, "shop__read"));
});

test.runIf(ON_POSTGRES)(
  "without the database a node is alive and not ready, and comes back by itself",
  async () => {
    const cluster = await Cluster.create();
    onCleanup(() => cluster.remove());
    const remit = await node({ env: { REMIT_DATABASE_URL: cluster.url } }).start();
    await cluster.crash(async () => {
      expect([await statusOf(remit, "/healthz"), await statusOf(remit, "/readyz")]).toEqual([200, 503]);
    });
    await eventually(() => statusOf(remit, "/readyz")).toBe(200);
  },
);

test.skipIf(ON_POSTGRES).each([
  [["--host", "0.0.0.0"], "unencrypted"],
  [["--trusted-proxy", "10.0.0.0/40"], "not an address or a range"],
  [["--tls-cert", "remit.yaml"], "both a certificate and a key"],
  [["--tls-cert", "remit.yaml", "--tls-key", "remit.yaml"], "TLS cannot be set up"],
])("serve %j does not start", async (options, message) => {
  const { status, stderr } = await node().project.cli("serve", "--port", "0", ...options);
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining(message) });
});

// Only Linux has more than one loopback address by default.
test.runIf(!ON_POSTGRES && process.platform === "linux")("only the trusted proxy is served", async () => {
  const { url } = await node().start("--trusted-proxy", "127.0.0.2/31");
  const keys = `${url}/.well-known/jwks.json`;
  expect(await statusFrom(keys, { localAddress: "127.0.0.3" })).toBe(200);
  expect(await statusFrom(keys, { headers: { "x-forwarded-for": "127.0.0.2" } })).toBe(403);
  expect(await statusFrom(`${url}/readyz`, {})).toBe(200);
});

test.runIf(!ON_POSTGRES && !spawnSync("openssl", ["version"]).error)("it serves HTTPS", async () => {
  const remit = node();
  const command =
    "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=remit -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", command.split(" "), { cwd: remit.project.folder, stdio: "pipe" });
  const { url } = await remit.start("--tls-cert", "cert.pem", "--tls-key", "key.pem");
  expect(url).toMatch(/^https:/);
  expect(await statusFrom(`${url}/.well-known/jwks.json`, { ca: remit.project.read("cert.pem") })).toBe(200);
});
