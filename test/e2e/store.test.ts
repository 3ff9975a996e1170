// What the store keeps across restarts and crashes, and shares between processes.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { beforeAll, expect, test } from "vitest";
import {
  expectAllowed,
  expectRefused,
  expectUnauthorized,
  expectUnseen,
  Project,
  Remit,
} from "../support/index.ts";
import { ON_POSTGRES } from "../support/postgres.ts";
import { helpdeskUpstreams, ORDER, SHOP_KEY, serveHelpdesk, startRefund } from "./helpdesk.ts";

const { shop, wiki } = helpdeskUpstreams();
let remit: Remit;

beforeAll(async () => {
  remit = await serveHelpdesk({ shop, wiki });
});

const getOrder = (grant, node = remit) => node.call(grant, "shop__get_order", ORDER);
const addNote = (grant, node = remit) => node.call(grant, "shop__add_note", { ...ORDER, text: "hello" });

test.each(["SIGTERM", "SIGKILL"])("tokens, meters, revocations and records outlast %s", async (signal) => {
  const live = await startRefund(remit);
  const revoked = await startRefund(remit);
  const profile = () => remit.call(live, "shop__get_profile", { user_id: "ana" });
  await remit.asOperator("POST /v1/revocations", { kind: "run", id: revoked.run });
  await expectAllowed(profile());

  await remit.restart(signal);

  expect(await remit.project.audit({ run: live.run, kind: "call" })).toHaveLength(1);
  await expectAllowed(profile());
  await expectRefused(profile(), "budget_exceeded", shop);
  await expectUnauthorized(getOrder(revoked), shop);
  await expectAllowed(addNote(await remit.enterStep(live, "settle")));
  await remit.project.succeed("audit", "verify");
});

test("killed in the middle of traffic, Remit has a record of every call that the upstream saw", async () => {
  const grant = await startRefund(remit);
  let answered = 0;
  async function callUntilKilled() {
    while (await getOrder(grant).catch(() => false)) {
      if (++answered === 100) await remit.stop("SIGKILL");
    }
  }
  await Promise.all(Array.from({ length: 16 }, callUntilKilled));
  await remit.start();

  const recorded = await remit.project.audit({ run: grant.run, kind: "call" });
  expect(shop.calls().length).toBeGreaterThanOrEqual(100);
  expect(recorded.length).toBeGreaterThanOrEqual(shop.calls().length);
  await remit.project.succeed("audit", "verify");
});

test("two servers on one state share tokens, one budget and revocations", async () => {
  const second = await new Remit(remit.project).start();
  const grant = await remit.enterStep(await startRefund(remit), "settle");
  const nodes = Array.from({ length: 30 }, (_, index) => (index % 2 ? remit : second));
  const replies = await Promise.all(nodes.map((node) => addNote(grant, node)));
  expect(replies.filter(({ refusal }) => refusal?.code === "budget_exceeded")).toHaveLength(25);
  expect(shop.calls()).toHaveLength(5);

  await expectAllowed(getOrder(grant, second));
  await remit.asOperator("POST /v1/revocations", { kind: "grant", id: grant.grant });
  await expectUnauthorized(getOrder(grant, second), shop);
  await second.stop();
  await remit.project.succeed("audit", "verify");
});

test.skipIf(ON_POSTGRES)(
  "while the journal cannot be written nothing is sent, and afterwards calls work again",
  async () => {
    const grant = await startRefund(remit);
    await expectAllowed(getOrder(grant));
    const database = new Database(join(remit.project.state, "remit.db"));
    database.exec("CREATE TRIGGER full BEFORE INSERT ON journal BEGIN SELECT RAISE(ABORT, 'disk full'); END");
    try {
      const { result, refusal } = await expectUnseen(getOrder(grant), shop);
      expect([result.isError, refusal.code]).toEqual([true, "store_unavailable"]);
    } finally {
      database.exec("DROP TRIGGER full").close();
    }
    await expectAllowed(getOrder(grant));
    expect(shop.calls()).toHaveLength(2);
    await remit.project.succeed("audit", "verify");
  },
);

test("commands that race to create the state agree on one key", async () => {
  const project = new Project(remit.project.read("remit.yaml"), { env: { SHOP_KEY } });
  const tokens = await Promise.all([1, 2, 3, 4].map(() => project.succeed("token", "--operator")));
  const node = await new Remit(project).start();
  for (const token of tokens) expect((await node.request("GET /v1/revocations", { token })).status).toBe(200);
  expect((await node.request("GET /.well-known/jwks.json")).body.keys).toHaveLength(1);
  await node.stop();
});

test.skipIf(ON_POSTGRES)("a state written by a newer Remit is refused", async () => {
  const project = new Project(remit.project.read("remit.yaml"), { env: { SHOP_KEY } });
  await project.succeed("token", "--operator");
  const database = new Database(join(project.state, "remit.db"));
  database.pragma("user_version = 9999");
  database.close();
  const { status, stderr } = await project.cli("audit");
  expect(status).not.toBe(0);
  expect(stderr).toMatch(/format 9999.*Upgrade Remit/);
});

test("the state is private to its owner, and none of it is in the project's folder", () => {
  expect(readdirSync(remit.project.folder).sort()).toEqual(["remit.lock", "remit.yaml"]);
  if (process.platform !== "win32") expect(statSync(remit.project.state).mode & 0o077).toBe(0);
});

test("a narrower file ends the grants that it no longer covers, and renewal is a fresh decision", async () => {
  const grant = await startRefund(remit);
  const unaffected = await startRefund(remit, { user: "ben" });
  const original = remit.project.read("remit.yaml");
  remit.project.write("remit.yaml", original.replace("ana: { roles: [support]", "ana: { roles: [trainee]"));
  await remit.restart();
  await expectUnauthorized(getOrder(grant), shop);
  await expectAllowed(getOrder(unaffected));
  expect((await remit.renew(grant)).tools).toEqual(["shop.get_order"]);
  expect(await remit.project.audit({ kind: "policy" })).toHaveLength(2);

  remit.project.write("remit.yaml", original);
  await remit.restart();
});
