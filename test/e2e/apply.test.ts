import { cpSync, rmSync } from "node:fs";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { Deployment } from "../../src/deployment/deployment.ts";
import { open } from "../../src/sdk/index.ts";
import { addApprovers, approve, cliWith, decide, expectParked } from "../support/approvers.ts";
import {
  eventually,
  expectAllowed,
  expectRefused,
  expectUnauthorized,
  expectUnseen,
  Fixture,
  Project,
  Remit,
  serve,
  tempFolder,
  tool,
} from "../support/index.ts";
import { hostV2 } from "../support/stdio.ts";

const shop = new Fixture({
  tools: { read: tool(), export: tool(), refund: tool(), slow: tool({}, { delayMs: 3000 }) },
});
let edits = 0;

/** Each is a version that the store has not seen. */
function files({ exports = true, refunds = true, finance = "fay", env = "{}" } = {}) {
  return `# edit ${edits++}
version: 1
name: applying
servers:
  shop:
    command: node
    args: ${shop.args}
    env: ${env}
    tools: { read: { effect: read }, export: { effect: read }, slow: { effect: read }, refund: { effect: irreversible } }
roles: { staff: [shop.*], finance: [] }
users: { ana: { roles: [staff] }, fay: { roles: [${finance === "fay" ? "finance" : ""}] }, gus: { roles: [finance] } }
budgets: { desk: { writes: { run: 5 } } }
agents:
  reader:
    start: read
    steps: { read: { allow: { shop.read: {}, shop.slow: {} } } }
  clerk:
    budget: desk
    start: work
    steps:
      work:
        delegate: true
        allow:
          shop.read: {}
          ${exports ? "shop.export: {}" : ""}
          ${refunds ? "shop.refund: { approval: { by: [finance] } }" : ""}
`;
}

let first: Remit;
let second: Remit;
const ANA = { user: "ana" };

/** Another machine: its own copy of the files as they are now, and the same store. */
function copyOfProject() {
  const { folder, env } = first.project;
  const copy = new Project("", { root: tempFolder(), env });
  cpSync(folder, copy.folder, { recursive: true });
  return copy;
}

async function apply(yaml: string, variables = {}) {
  first.project.write("remit.yaml", yaml);
  const { status, stderr, body } = await cliWith(first.project, variables, "apply");
  expect(status, stderr).toBe(0);
  return body;
}

const versionOf = async (node: Remit) => (await node.request("GET /readyz")).body.policy;

/** For a node inside the test's process. */
function inProcess() {
  const { project } = first;
  for (const name of ["REMIT_DATABASE_URL", "REMIT_MASTER_KEY"]) vi.stubEnv(name, project.env[name]);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { config: project.path("remit.yaml"), state: project.state, log: () => {} };
}

beforeAll(async () => {
  first = await serve(files());
  second = await new Remit(copyOfProject()).start();
});

test("every node follows, uncovered grants have ended when it returns, and the rest go on", async () => {
  const [clerk, reader] = [await second.startRun("clerk", ANA), await second.startRun("reader", ANA)];
  for (const node of [first, second]) await expectAllowed(node.call(clerk, "shop__export"));
  const slow = second.call(reader, "shop__slow");

  const { policy, ended } = await apply(files({ exports: false }));
  expect(ended).toBe(1);
  for (const node of [first, second]) {
    await expectUnauthorized(node.call(clerk, "shop__export"), shop);
    await expectAllowed(node.call(reader, "shop__read"));
    expect(await versionOf(node)).toBe(policy);
  }
  expect((await second.renew(clerk)).tools).toEqual(["shop.read", "shop.refund"]);
  await expectAllowed(slow);
  expect((await first.project.audit({ kind: "policy" })).at(-1)).toMatchObject({ policy, ended: 1 });
  expect((await cliWith(first.project, {}, "apply")).body).toEqual({ policy, changed: false, ended: 0 });

  // The servers of the old version stop once their calls are over.
  const isRunning = ({ pid }) => {
    try {
      return process.kill(pid, 0);
    } catch {
      return false;
    }
  };
  await eventually(() => isRunning(shop.messages().find(({ params }) => params?.name === "slow"))).toBe(
    false,
  );
});

test.each([
  ["bad YAML", () => "version: [", "remit.yaml:1"],
  [
    "a rule that cannot match",
    () => files().replace("shop.slow: {}", "shop.slow: { args: { no: 1 } }"),
    '"no"',
  ],
  ["a tool without a pin", () => files().replace("tools: {", "tools: { new: { effect: read },"), "remit pin"],
  [
    "a literal secret",
    () => files({ env: "{ API_KEY: k-91f3a7c2e5 }" }),
    "remit.yaml:8: This holds a secret",
  ],
  ["an unset variable", () => files({ env: '{ A: "${UNSET_HERE}" }' }), "UNSET_HERE is not set"],
  ["another deployment's name", () => files().replace("applying", "other"), 'deployment "applying"'],
])("%s changes nothing", async (_what, yaml, message) => {
  const [before, grant] = [await versionOf(second), await second.startRun("clerk", ANA)];
  first.project.write("remit.yaml", yaml());
  const { status, stderr } = await first.project.cli("apply");
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining(message) });
  expect(stderr).not.toContain("k-91f3a7c2e5");
  expect(await versionOf(second)).toBe(before);
  await expectAllowed(second.call(grant, "shop__read"));
});

test("a start with old files follows the store, with or without their lock file; one with new files applies them", async () => {
  await apply(files());
  const node = new Remit(copyOfProject());
  const { policy } = await apply(files({ exports: false }));
  await node.start();
  expect(await versionOf(node)).toBe(policy);
  expect(node.process.stderr).toContain("not the files here");
  await node.stop();

  node.project.write("remit.yaml", files());
  rmSync(node.project.path("remit.lock"));
  expect(await versionOf(await node.start())).toBe(policy);
  await node.stop();

  node.project.write("remit.lock", first.project.read("remit.lock"));
  await node.start();
  expect(await versionOf(second)).toBe(await versionOf(node));
  expect((await second.startRun("clerk", ANA)).tools).toContain("shop.export");
  await node.stop();
});

test("a node that cannot load the version is alive, is not ready, and serves nothing until one that it can", async () => {
  const grant = await second.startRun("reader", ANA);
  await expectAllowed(second.call(grant, "shop__read"));
  await apply(files({ env: '{ A: "${ONLY_HERE}" }' }), { ONLY_HERE: "value-8c1d44" });

  const outdated = { status: 503, body: { code: "configuration_outdated" } };
  expect(await second.request("GET /readyz")).toMatchObject(outdated);
  expect((await second.request("GET /healthz")).status).toBe(200);
  expect(await second.asAgent("reader", "POST /v1/runs", ANA)).toMatchObject(outdated);
  expect(await expectUnseen(second.call(grant, "shop__read"), shop)).toMatchObject(outdated);
  await eventually(() => second.process.stderr).toContain("ONLY_HERE is not set");

  await apply(files());
  await expectAllowed(second.call(grant, "shop__read"));
});

test("a node that has not noticed yet issues nothing, and ends no grant of the newer version", async () => {
  await apply(files({ exports: false }));
  const lagging = await Deployment.open(inProcess());
  onTestFinished(() => lagging.close());
  const { grants } = lagging.site.state.store;
  const old = await lagging.broker.startRun({ agent: "clerk", body: ANA });
  await apply(files());

  const outdated = { code: "configuration_outdated" };
  await expect(lagging.broker.startRun({ agent: "clerk", body: ANA })).rejects.toMatchObject(outdated);
  const body = { objective: "Read.", allow: { "shop.read": {} } };
  await expect(
    lagging.delegations.delegate({ agent: "clerk" }, await grants.grant(old.grant), { body }),
  ).rejects.toMatchObject(outdated);

  const wider = await second.startRun("clerk", ANA);
  await expect(lagging.authenticator.verify(wider.token)).rejects.toMatchObject(outdated);
  await expectAllowed(second.call(wider, "shop__export"));
});

test("`approve` goes by the applied roles, and an approval ends with its tool", async () => {
  await addApprovers(second, "fay", "gus");
  const grant = await second.startRun("clerk", ANA);
  const plan = await expectParked(second.call(grant, "shop__refund"), shop);
  await apply(files({ finance: "gus" }));
  expect((await decide(second, "approve", plan, "fay")).body.code).toBe("approver_not_allowed");
  await approve(second, plan, "gus");

  await apply(files({ refunds: false }));
  await apply(files());
  await expectRefused(second.call(await second.renew(grant), "shop__refund"), "approval_required", shop);
});

test("`remit stdio` and the embedded SDK follow", async () => {
  const client = await hostV2(second.project, "clerk", { args: ["--user", "ana"] });
  const { config, ...options } = inProcess();
  const embedded = await open(config, { ...options, agent: "clerk" });
  onTestFinished(() => embedded.close());
  expect(await client.tools()).toContain("shop__export");

  await apply(files({ exports: false }));
  await eventually(() => client.listChanges).toBeGreaterThan(0);
  expect(await client.tools()).not.toContain("shop__export");
  await expectRefused(client.call("shop__export"), "tool_not_granted", shop);
  await expectAllowed(client.call("shop__read"));
  const run = await embedded.start(ANA);
  expect((await run.tools()).map(({ name }) => name)).toEqual(["shop__read", "shop__refund"]);
});
