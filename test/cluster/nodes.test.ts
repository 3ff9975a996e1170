// Three nodes behind PgBouncer, whose clocks are right, five hours ahead and five hours behind.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chmodSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { beforeAll, describe, expect, test } from "vitest";
import {
  addApprovers,
  approve,
  delegate,
  eventually,
  expectAllowed,
  expectParked,
  expectRefused,
  expectUnauthorized,
  fixturePath,
  Peer,
  Remit,
  readArtifact,
  readPlan,
  returnArtifact,
  STATELESS,
  tempFolder,
} from "../support/index.ts";
import { psql } from "../support/postgres.ts";
import { newProject, PGBOUNCER, puppet, shop, startNode, startPgBouncer } from "./support.ts";

const HOUR_MS = 3_600_000;
const PUBLIC_URL = "https://remit.example";

if (!PGBOUNCER) {
  if (process.env.CI) throw new Error("PgBouncer is not installed, and CI may not skip its tests.");
  console.warn("PgBouncer is not installed: these nodes connect to PostgreSQL directly.");
}

const orchestrator = await generateKeyPair("ES256");
const project = newProject(`  signed:
    orchestrator: { keys: [${JSON.stringify(await exportJWK(orchestrator.publicKey))}] }
    steps: { work: { allow: { shop.get: {} } } }
url: ${PUBLIC_URL}
`);
let nodes: Remit[];
/** Each request goes to the next node. */
const balancer = new Remit(project);
let turn = 0;
Object.defineProperty(balancer, "url", { get: () => nodes[turn++ % nodes.length].url });

beforeAll(async () => {
  const folder = tempFolder();
  chmodSync(folder, 0o755);
  if (PGBOUNCER) project.env.REMIT_DATABASE_URL = await startPgBouncer(folder);
  const NODE_OPTIONS = `--import ${pathToFileURL(fixturePath("wrong-clock.mjs"))}`;
  nodes = await Promise.all(
    [0, 5, -5].map((hours) => startNode(project, { NODE_OPTIONS, CLOCK_OFFSET_MS: String(hours * HOUR_MS) })),
  );
  await addApprovers(nodes[1], "ana");
}, 120_000);

const acting = async () => balancer.enterStep(await balancer.startRun("clerk", { user: "ana" }), "act");
const startAt = (node, token) => node.request("POST /v1/runs", { token, body: { user: "ana" } });

test("nodes that start together on an empty database make one store, with one key", async () => {
  expect(psql(project.env.REMIT_DATABASE_URL, "SELECT count(*) FROM remit_format")).toBe("1");
  const sets = await Promise.all(
    nodes.map(async (node) => (await node.request("GET /.well-known/jwks.json")).body),
  );
  expect(sets[0].keys).toHaveLength(1);
  expect(sets).toEqual([sets[0], sets[0], sets[0]]);
});

describe("any node serves any request", () => {
  test("of a run with a session, steps, a sub-agent, labels and a revocation", async () => {
    const first = await balancer.startRun("clerk", { user: "ana" });
    const peer = await new Peer(balancer, first).open();
    for (const _ of nodes) await expectAllowed(peer.call("get"));
    peer.grant = await balancer.enterStep(first, "act");
    for (const node of nodes) await expectUnauthorized(node.call(first, "get"), shop);
    for (const _ of nodes) await expectAllowed(peer.call("send"));

    const child = await delegate(balancer, peer.grant, { allow: { "shop.secret": {} } });
    await expectAllowed(balancer.call(child, "secret"));
    expect((await returnArtifact(balancer, child, { found: 1 })).status).toBeLessThan(300);
    expect((await readArtifact(balancer, peer.grant, child)).text).toContain('"found":1');
    for (const _ of nodes) await expectRefused(peer.call("send"), "flow_denied", shop);

    await balancer.asOperator("POST /v1/revocations", { kind: "run", id: first.run });
    for (const node of nodes) await expectUnauthorized(node.call(peer.grant, "get"), shop);
  });

  test("of a plan, which runs once", async () => {
    const grant = await acting();
    const plan = await expectParked(nodes[2].call(grant, "pay"), shop);
    for (const node of nodes) expect(await expectParked(node.call(grant, "pay"), shop)).toBe(plan);
    await approve(nodes[1], plan, "ana");
    for (const _ of nodes) expect((await readPlan(balancer, grant, plan)).state).toBe("approved");
    await Promise.all(Array.from({ length: 12 }, () => balancer.call(grant, "pay")));
    expect(shop.calls()).toHaveLength(1);
  });

  test("of a call with several rounds, which goes on once", async () => {
    const peer = await new Peer(balancer, await acting(), STATELESS).open();
    const needs = { sure: { method: "elicitation/create", params: { message: "Sure?" } } };
    const { requestState } = await expectAllowed(peer.call("puppet__play", { needs }));
    const more = { requestState, inputResponses: { sure: { action: "accept" } } };
    const replies = await Promise.all(nodes.map(() => peer.call("puppet__play", { needs }, more)));
    expect(replies.filter(({ result }) => result)).toHaveLength(1);
    expect(puppet.calls()).toHaveLength(2);
  });

  test("of a repeated idempotency key, which is sent once", async () => {
    const grant = await acting();
    const meta = { "remit/idempotency-key": "k" };
    await Promise.all(Array.from({ length: 9 }, () => expectAllowed(balancer.call(grant, "send", {}, meta))));
    expect(shop.calls()).toHaveLength(1);
  });

  test("and a stream ends when another node revokes its grant", async () => {
    const grant = await acting();
    const { ended } = await (await new Peer(nodes[1], grant).open()).listen();
    await nodes[2].request("POST /v1/revocations", {
      token: await balancer.operatorCredential(),
      body: { kind: "grant", id: grant.grant },
    });
    expect(await ended).toEqual([]);
  });
});

describe("nodes whose clocks are hours apart", () => {
  test("do have such clocks", () => {
    const hoursOf = ({ project: { env } }) =>
      Math.round(
        (execFileSync(process.execPath, ["-p", "String(+new Date())"], { env }) - Date.now()) / HOUR_MS,
      ) || 0;
    expect(nodes.map(hoursOf)).toEqual([0, 5, -5]);
  });

  test("agree on when a grant expires", async () => {
    const credential = await nodes[2].credential("brief");
    const grants = await Promise.all(nodes.map(async (node) => (await startAt(node, credential)).body));
    await Promise.all(grants.flatMap((grant) => nodes.map((node) => expectAllowed(node.call(grant, "get")))));
    const lastMs = Math.max(...grants.map((grant) => Date.parse(grant.expires_at)));
    expect(lastMs).toBeLessThan(Date.now() + 4000);
    await eventually(() => Date.now() > lastMs + 1000).toBe(true);
    for (const grant of grants)
      for (const node of nodes) await expectUnauthorized(node.call(grant, "get"), shop);
  });

  test("share one window", async () => {
    const grant = await balancer.startRun("rationed", { user: "ana" });
    await expectAllowed(nodes[2].call(grant, "rare"));
    await expectAllowed(nodes[1].call(grant, "rare"));
    for (const node of nodes) {
      const refusal = await expectRefused(node.call(grant, "rare"), "budget_exceeded", shop);
      expect(refusal.retry_after).toBeGreaterThan(3500);
      expect(refusal.retry_after).toBeLessThanOrEqual(3606);
    }
  });

  test("agree on the life of a token that someone else signed", async () => {
    const assertion = (expiry) =>
      new SignJWT({ iss: "signed", sub: "signed", aud: PUBLIC_URL, jti: randomUUID() })
        .setProtectedHeader({ alg: "ES256" })
        .setIssuedAt()
        .setExpirationTime(expiry)
        .sign(orchestrator.privateKey);
    for (const node of nodes) {
      expect((await startAt(node, await assertion("1m"))).status).toBe(201);
      for (const expiry of ["-1s", "5h"])
        expect((await startAt(node, await assertion(expiry))).status).toBe(401);
    }
  });

  test("leave one journal, with the right times, that verifies", async () => {
    await balancer.startRun("clerk", { user: "ana" });
    for (const { time } of await project.audit())
      expect(Math.abs(Date.parse(time) - Date.now())).toBeLessThan(HOUR_MS);
    const verify = async () => JSON.parse(await project.succeed("audit", "verify", "--json"));
    await eventually(verify).toMatchObject({ ok: true, unsigned: 0 });
  });
});

test("a node refuses a store from a later version by name", async () => {
  const later = newProject();
  await later.succeed("token", "--operator");
  psql(later.env.REMIT_DATABASE_URL, "UPDATE remit_format SET format = 99");
  await expect(startNode(later)).rejects.toThrow(/format 99.*Upgrade Remit/);
});
