import { randomBytes } from "node:crypto";
import { copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { DERIVED_TABLES as POSTGRES_DERIVED } from "../../src/store/postgres/copy-end.ts";
import { DERIVED_TABLES as SQLITE_DERIVED } from "../../src/store/sqlite/copy-end.ts";
import {
  approve,
  expectAllowed,
  expectProblem,
  expectRefused,
  expectUnauthorized,
  type Grant,
  Project,
  Remit,
} from "../support/index.ts";
import { ON_POSTGRES, psql } from "../support/postgres.ts";
import { openBank, PAYMENT } from "./bank.ts";
import { onFile, query } from "./stored.ts";

const POSTGRES_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()";
const SQLITE_TABLES = "SELECT name FROM sqlite_schema WHERE type = 'table'";
const masterKeyOf = ({ env, state }) =>
  env.REMIT_MASTER_KEY ?? readFileSync(join(state, "master.key"), "utf8");
const pay = (amount) => ({ ...PAYMENT, amount });

describe("backup and recovery", () => {
  let bank: Awaited<ReturnType<typeof openBank>>;
  let grant: Grant;
  let plan: string;
  let file: string;
  const emptyProject = (key = masterKeyOf(bank.remit.project)) =>
    new Project(bank.remit.project.read("remit.yaml"), { env: { REMIT_MASTER_KEY: key } });

  beforeAll(async () => {
    bank = await openBank("fay");
    const { project } = bank.remit;
    file = project.path("backup.db");
    grant = await bank.start();
    plan = await bank.park(grant, "pay");
    await project.succeed("revoke", "user", "bob");
    let isDone = false;
    const load = (async () => {
      while (!isDone) await bank.run(await bank.start(), "large", pay(1));
    })();
    await bank.run(grant, "large", pay(1));
    await project.succeed("backup", file).finally(() => {
      isDone = true;
    });
    await load;
  });

  test("a backup under load is of one moment: its meters count exactly its records", () => {
    const writes = onFile(file, "SELECT sum(used) FROM meters WHERE meter LIKE 'run%/writes'").map(Number);
    const allowed = onFile(file, "SELECT records FROM journal")
      .join("\n")
      .match(/"allowed":true/g);
    expect(writes).toEqual([allowed.length]);
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(readFileSync(file, "latin1")).not.toContain(masterKeyOf(bank.remit.project));
  });

  test("recovery keeps the journal, keys and revocations, and revives no grant, run or plan", async () => {
    const project = emptyProject();
    await project.succeed("recover", file);
    const remit = await new Remit(project).start();
    await expectUnauthorized(remit.call(grant, "large", pay(1)), bank.upstream);
    const token = await bank.remit.credential("teller");
    expect((await remit.request(`POST /v1/runs/${grant.run}/renew`, { token })).body.code).toBe("run_ended");
    expect(query(project, "SELECT state FROM plans")).toEqual(["cancelled"]);
    await expectProblem(remit.asAgent("teller", "POST /v1/runs", { user: "bob" }), 403);

    const fresh = await remit.startRun("teller", { user: "ann" });
    await expectAllowed(remit.call(fresh, "large", pay(1)));
    await expectRefused(remit.call(fresh, "pay", PAYMENT), "approval_required", bank.upstream);
    expect(await project.audit({ run: grant.run, kind: "plan" })).toMatchObject([{ plan }]);
    expect(await project.audit({ kind: "recovery" })).toMatchObject([{ plans: 1 }]);
    await project.succeed("audit", "verify");
  });

  test("nothing is overwritten", async () => {
    const { project } = bank.remit;
    expect((await project.cli("backup", file)).stderr).toContain("already exists");
    expect((await project.cli("recover", file)).stderr).toContain("not empty");
    await bank.run(grant, "large", pay(1));
  });

  test("a wrong key, a cut-off file and a foreign file leave the target empty", async () => {
    const project = emptyProject(randomBytes(32).toString("base64"));
    expect((await project.cli("recover", file)).stderr).toContain("another master key");
    project.env.REMIT_MASTER_KEY = masterKeyOf(bank.remit.project);
    writeFileSync(project.path("half.db"), readFileSync(file).subarray(0, statSync(file).size / 2));
    for (const name of ["half.db", "remit.yaml"])
      expect(await project.cli("recover", name)).toMatchObject({
        status: 1,
        stderr: expect.stringContaining(name),
      });
    await project.succeed("recover", file);
  });

  test.skipIf(ON_POSTGRES)("a backup that is put in the store's place is refused", async () => {
    const project = emptyProject();
    mkdirSync(project.state);
    copyFileSync(file, join(project.state, "remit.db"));
    expect((await project.cli("serve", "--port", "0")).stderr).toContain("remit recover");
  });
});

// It starts on SQLite, and so belongs to that pass.
test.skipIf(ON_POSTGRES || !process.env.TEST_POSTGRES_URL)(
  "a move to PostgreSQL loses nothing, and closes its source",
  async () => {
    const bank = await openBank("fay");
    const { project } = bank.remit;
    const source = join(project.state, "remit.db");
    const grant = await bank.start();
    await bank.run(grant, "large", pay(99.5));
    const plan = await bank.park(grant, "pay", pay(900));

    const tables = onFile(source, SQLITE_TABLES).filter((table) => !SQLITE_DERIVED.includes(table));
    // So that a new table is seen to arrive, each has a row.
    for (const table of tables.filter((name) => onFile(source, `SELECT count(*) FROM ${name}`)[0] === "0")) {
      const values = onFile(
        source,
        `SELECT iif(type = 'TEXT', '''7''', 4000000000000) FROM pragma_table_info('${table}')`,
      );
      onFile(source, `INSERT INTO ${table} VALUES (${values})`);
    }

    const schema = `moved${randomBytes(4).toString("hex")}`;
    const url = `${process.env.TEST_POSTGRES_URL}?options=-csearch_path%3D${schema}`;
    const onSqlite = { ...project.env };
    Object.assign(project.env, { REMIT_MASTER_KEY: masterKeyOf(project), REMIT_DATABASE_URL: url });
    // The schema is not there yet, so this move fails, and must leave the source open.
    expect((await project.cli("move")).status).toBe(1);
    await bank.park(grant, "own", pay(0.5));
    psql(url, `CREATE SCHEMA ${schema}`);
    await project.succeed("move");

    expect(query(project, POSTGRES_TABLES).sort()).toEqual([...tables, ...POSTGRES_DERIVED].sort());
    for (const table of tables) {
      const columns = onFile(source, `SELECT name FROM pragma_table_info('${table}') WHERE name <> 'terms'`);
      const row = columns.map((column) => `coalesce(CAST(${column} AS text), 'null')`).join(" || '|' || ");
      // The move itself closes the source, and signs a checkpoint in the target.
      const sql = `SELECT '>' || replace(${row}, '\n', ' ') || '<' FROM ${table} ${table === "settings" ? "WHERE name NOT IN ('closed', 'checkpoint')" : ""}`;
      const rows = onFile(source, sql);
      expect(rows, table).not.toEqual([]);
      expect(query(project, sql), table).toEqual(expect.arrayContaining(rows));
    }

    const calls = bank.upstream.calls().length;
    expect((await bank.remit.call(grant, "large", pay(0.5))).text).toContain("store");
    expect(bank.upstream.calls()).toHaveLength(calls);
    expect((await project.cli("move")).stderr).toContain("closed");
    const left = new Project(project.read("remit.yaml"), { env: onSqlite });
    expect((await left.cli("serve", "--port", "0")).stderr).toContain("moved to PostgreSQL");

    const moved = await new Remit(project).start();
    await approve(moved, plan, "fay");
    await expectAllowed(moved.call(grant, "pay", pay(900)));
    await expectRefused(moved.call(grant, "large", pay(0.51)), "budget_exceeded", bank.upstream);
    await expectAllowed(moved.call(grant, "large", pay(0.5)));
    expect(await project.audit({ run: grant.run, tool: "bank.large", kind: "call" })).toHaveLength(3);
    await project.succeed("audit", "verify");
  },
);
