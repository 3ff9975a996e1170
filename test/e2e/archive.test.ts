import { existsSync, readdirSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { expectAllowed, expectRefused, type Project, type Remit } from "../support/index.ts";
import { parseJsonLines } from "../support/resources.ts";
import { helpdeskUpstreams, ORDER, serveHelpdesk, startRefund } from "./helpdesk.ts";
import { query } from "./stored.ts";

const upstreams = helpdeskUpstreams();
const BOTH = ["--archive", "2.jsonl", "1.jsonl"];
let remit: Remit;
let project: Project;

const sql = (statement) => query(project, statement);
const verify = async (...options) =>
  JSON.parse((await project.cli("audit", "verify", "--json", ...options)).stdout);
const archive = (to) =>
  project.cli("audit", "archive", "--before", new Date().toISOString(), "--to", to, "--json");
const exportTo = async (file) => project.write(file, await project.succeed("audit", "checkpoint"));
const profile = (grant) => remit.call(grant, "shop__get_profile", { user_id: "ana" });

/** Damages a table while `check` runs. */
async function whileDamaged(table, damage, check) {
  sql(`CREATE TABLE kept AS SELECT * FROM ${table}`);
  sql(damage);
  await check();
  for (const repair of [`DELETE FROM ${table}`, `INSERT INTO ${table} SELECT * FROM kept`, "DROP TABLE kept"])
    sql(repair);
}

describe("archiving, twice, while a node runs", () => {
  let history = [];
  let [open, old, recent] = [];

  beforeAll(async () => {
    remit = await serveHelpdesk(upstreams);
    project = remit.project;
    [open, old, recent] = [await startRefund(remit), await startRefund(remit), await startRefund(remit)];
    for (const grant of [open, open, old, recent]) await expectAllowed(profile(grant));
    for (const { run } of [old, recent]) await remit.asAgent("refunds", `DELETE /v1/runs/${run}`);
    sql(`UPDATE runs SET ended_at = 1 WHERE id = '${old.run}'`);
    for (const { run } of [open, old])
      sql(`INSERT INTO labels VALUES ('${run}', 'customer', 'shop.get_order', 'dec_1')`);
    await exportTo("early.json");
    history = await project.audit({ kind: "call" });
    expect(JSON.parse((await archive("1.jsonl")).stdout)).toMatchObject({ file: "1.jsonl", runs: 1 });
    await expectRefused(profile(await remit.renew(open)), "budget_exceeded", upstreams.shop);
    await expectAllowed(remit.call(await startRefund(remit), "shop__get_order", ORDER));
    expect((await archive("2.jsonl")).status).toBe(0);
    await expectAllowed(remit.call(await startRefund(remit), "shop__get_order", ORDER));
    await remit.stop();
  });

  test("the records leave the store, and can be read from the archive", async () => {
    expect(sql(`SELECT seq FROM journal WHERE records LIKE '%${old.run}%'`)).toEqual([]);
    expect(await project.audit({ kind: "call" })).toHaveLength(1);
    const read = await project.succeed("audit", "--json", "--kind", "call", "--archive", "1.jsonl");
    expect(parseJsonLines(read)).toEqual(history);
  });

  test("only a run that ended long ago goes, with all that is its own", () => {
    const has = ({ run }) =>
      ["runs WHERE id", "grants WHERE run", "meters WHERE meter", "labels WHERE holder"].map(
        (where) => sql(`SELECT 1 FROM ${where} LIKE '${run}%'`).length > 0,
      );
    expect(has(old)).toEqual([false, false, false, false]);
    expect(has(open)).toEqual([true, true, true, true]);
    expect(has(recent)).toEqual([true, true, true, false]);
  });

  test("the store verifies alone, and the whole history with every archive", async () => {
    const [alone, whole] = [await verify(), await verify(...BOTH)];
    expect([alone, whole]).toMatchObject([{ ok: true, archived: expect.any(Number) }, { ok: true }]);
    expect(whole.records).toBeGreaterThan(alone.records + history.length);
    for (const one of ["1.jsonl", "2.jsonl"]) expect((await verify("--archive", one)).ok).toBe(false);
  });

  test("an altered or shortened archive is found", async () => {
    const text = project.read("2.jsonl");
    for (const damaged of [text.replace("A-17", "A-18"), text.replace(/.*\n$/, "")]) {
      project.write("bad.jsonl", damaged);
      expect((await verify("--archive", "1.jsonl", "bad.jsonl")).ok).toBe(false);
    }
  });

  test.each([
    [
      "deleting without archiving",
      "journal",
      "DELETE FROM journal WHERE seq = (SELECT min(seq) FROM journal)",
    ],
    ["a removed cut", "settings", "DELETE FROM settings WHERE name = 'archive_cut'"],
    ["a forged cut", "settings", "UPDATE settings SET value = value || 'A' WHERE name = 'archive_cut'"],
  ])("%s is found", (_, table, damage) =>
    whileDamaged(table, damage, async () => expect((await verify()).ok).toBe(false)),
  );

  test("a damaged journal is neither archived nor vouched for", () =>
    whileDamaged("journal", "UPDATE journal SET records = replace(records, 'A-17', 'A-18')", async () => {
      const before = sql("SELECT count(*) FROM journal");
      expect((await archive("3.jsonl")).stderr).toContain("damaged");
      expect((await project.cli("audit", "checkpoint")).stderr).toContain("damaged");
      expect(readdirSync(project.folder).filter((name) => name.startsWith("3."))).toEqual([]);
      expect(sql("SELECT count(*) FROM journal")).toEqual(before);
    }));

  test("no file is overwritten or left empty, and no filter is ignored", async () => {
    expect((await archive("1.jsonl")).stderr).toContain("already exists");
    const filtered = await project.cli(
      "audit",
      "archive",
      "--user",
      "ana",
      "--before",
      "1s",
      "--to",
      "none.jsonl",
    );
    expect(filtered.stderr).toContain("--user");
    await project.succeed("audit", "archive", "--before", "30d", "--to", "none.jsonl");
    expect(existsSync(project.path("none.jsonl"))).toBe(false);
  });

  test("an exported checkpoint that is older than the cut needs the archives", async () => {
    expect((await verify("--checkpoint", "early.json")).problems).toEqual([
      expect.stringContaining("--archive"),
    ]);
    expect((await verify("--checkpoint", "early.json", ...BOTH)).ok).toBe(true);
  });
});

describe("an exported checkpoint finds what the store alone cannot", () => {
  beforeAll(async () => {
    remit = await serveHelpdesk(upstreams);
    project = remit.project;
    await expectAllowed(profile(await startRefund(remit)));
    await remit.stop();
  });

  test("a journal cut back to an earlier checkpoint", async () => {
    const [[seq], [signed]] = [
      sql("SELECT max(seq) FROM journal"),
      sql("SELECT value FROM settings WHERE name = 'checkpoint'"),
    ];
    await project.succeed("revoke", "user", "ben");
    await exportTo("heads.json");
    expect(project.read("heads.json")).not.toContain('"d":');
    expect((await verify("--checkpoint", "heads.json")).ok).toBe(true);
    sql(`DELETE FROM journal WHERE seq > ${seq}`);
    sql(`UPDATE settings SET value = '${signed}' WHERE name = 'checkpoint'`);
    expect((await verify()).ok).toBe(true);
    expect((await verify("--checkpoint", "heads.json")).problems).toContainEqual(
      expect.stringContaining("missing"),
    );
  });

  test("a journal made anew, with its keys", async () => {
    const heads = project.read("heads.json");
    remit = await serveHelpdesk(upstreams);
    project = remit.project;
    await expectAllowed(profile(await startRefund(remit)));
    project.write("heads.json", heads);
    expect((await verify()).ok).toBe(true);
    expect((await verify("--checkpoint", "heads.json")).problems.join()).toMatch(
      /not among the store's.*which is missing/,
    );
  });
});
