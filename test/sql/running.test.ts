import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { stringifyJson } from "../../src/model/json.ts";
import { Cancellation } from "../../src/upstreams/caller.ts";
import { HAS_POSTGRES, TestDatabase, upstreamAt } from "./database.ts";

describe.skipIf(!HAS_POSTGRES)("running a statement, with no parser before it", () => {
  let database: TestDatabase;
  let db: ReturnType<typeof upstreamAt>;

  beforeAll(() => {
    database = new TestDatabase(`
      CREATE TABLE notes (id serial PRIMARY KEY, body text);
      INSERT INTO notes (body) SELECT 'note ' || n FROM generate_series(1, 5000) n;
      ANALYZE notes;
      CREATE VIEW many AS SELECT n, repeat('x', 100) AS filler FROM (SELECT generate_series(1, 10000000) n) s;
      CREATE FUNCTION wipe() RETURNS void SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM public.notes';
      CREATE PROCEDURE wipe_and_commit() LANGUAGE plpgsql
        AS 'BEGIN COMMIT; SET TRANSACTION READ WRITE; PERFORM public.wipe(); COMMIT; END'`);
    database.admin(`ALTER ROLE ${database.reader} SET standard_conforming_strings = off;
      ALTER ROLE ${database.reader} SET search_path = elsewhere`);
    db = upstreamAt(database.url);
  });
  afterAll(() => db.close());

  const running = (marker: string) =>
    database.admin(
      `SELECT count(*) FROM pg_stat_activity
       WHERE usename = '${database.reader}' AND state = 'active' AND query LIKE '%${marker}%'`,
    );

  test("values keep their precision, and columns their names", async () => {
    const result = await db.query(`SELECT 9007199254740993::int8 a, 0.10000000000000000001 a,
      '2024-02-29 01:02:03.456789'::timestamp t, '{"n":9007199254740993}'::jsonb j, 1 i, 'NaN'::float8 f,
      true b, NULL z, ARRAY[[1,NULL]] l, 'a\\' s`);
    expect(result.columns).toEqual(["a", "a", "t", "j", "i", "f", "b", "z", "l", "s"]);
    expect(stringifyJson(result.rows)).toBe(
      '[["9007199254740993","0.10000000000000000001","2024-02-29 01:02:03.456789",{"n":9007199254740993},1,"NaN",true,null,[[1,null]],"a\\\\"]]',
    );
  });

  test("the database alone stops every write", async () => {
    const state = () =>
      database.admin(`SELECT (SELECT md5(string_agg(n::text, '' ORDER BY id)) FROM notes n),
        (SELECT last_value FROM notes_id_seq), (SELECT count(*) FROM pg_class),
        (SELECT count(*) FROM pg_largeobject_metadata)`);
    const before = state();
    for (const sql of [
      "INSERT INTO notes (body) VALUES ('x')",
      "UPDATE notes SET body = ''",
      "DELETE FROM notes",
      "TRUNCATE notes",
      "MERGE INTO notes USING (SELECT 1) s ON true WHEN MATCHED THEN DELETE",
      "DROP TABLE notes",
      "CREATE TEMP TABLE t (a int)",
      "SELECT * INTO copied FROM notes",
      "WITH gone AS (DELETE FROM notes RETURNING *) SELECT * FROM gone",
      "EXPLAIN ANALYZE DELETE FROM notes",
      "SELECT * FROM notes FOR UPDATE",
      "SELECT nextval('notes_id_seq')",
      "SELECT wipe()",
      "COMMIT; SELECT wipe()",
      "DO 'BEGIN SET TRANSACTION READ WRITE; PERFORM wipe(); END'",
      "SELECT set_config('transaction_read_only', 'off', true), wipe()",
      "DO 'BEGIN COMMIT; PERFORM wipe(); END'",
      "CALL wipe_and_commit()",
      "COPY notes FROM STDIN",
      "SET ROLE remit",
      "PREPARE TRANSACTION 'kept'",
    ])
      expect(await db.query(sql), sql).toHaveProperty("error");
    // Some versions let these run. The rollback undoes them.
    await db.query("SELECT lo_create(0)");
    await db.query("SELECT set_config('transaction_read_only', NULL, true), wipe()");
    await db.query("SET TRANSACTION READ WRITE");
    expect(await db.query("SELECT wipe()")).toHaveProperty("error");
    expect(state()).toBe(before);
  });

  test("nothing is left in the session for the next caller", async () => {
    const session = `SELECT pg_backend_pid(), current_setting('work_mem'), (SELECT count(*) FROM pg_prepared_statements),
      (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())`;
    const before = await db.query(session);
    for (const sql of [
      "SET work_mem = '77MB'",
      "PREPARE p AS SELECT 1",
      "SELECT pg_advisory_lock(1)",
      "SELECT pg_advisory_lock(2), 1 / (random() * 0)::int",
      "COMMIT",
      "COPY notes TO STDOUT",
      "",
    ]) {
      await db.query(sql);
      expect(await db.query(session), sql).toEqual(before);
    }
  });

  test("rows stop at each cap, and only then are marked", async () => {
    const three = "SELECT id FROM notes WHERE id <= 3 ORDER BY id";
    expect(await db.query(three, { rows: 3 })).toMatchObject({ rows: [[1], [2], [3]], truncated: false });
    expect(await db.query(three, { rows: 2 })).toMatchObject({ rows: [[1], [2]], truncated: true });
    expect(await db.query(three, { bytes: 9 })).toMatchObject({ rows: [[1], [2]], truncated: true });
    expect((await db.query("SELECT * FROM notes")).rows).toHaveLength(1000);
  });

  test("ten million rows, or one huge value, leave memory flat", async () => {
    const before = process.resourceUsage().maxRSS;
    for (const [sql, permit] of [
      ["SELECT * FROM many", {}],
      ["SELECT * FROM many", { rows: 10_000_000 }],
      ["SELECT repeat('x', 100000000)", {}],
    ])
      expect((await db.query(sql, permit)).truncated).toBe(true);
    expect(process.resourceUsage().maxRSS - before).toBeLessThan(50 * 1024);
    await expect.poll(() => running("many"), { timeout: 20_000 }).toBe("0");
  });

  test("scan caps the rows that the planner expects to read, not those it returns", async () => {
    const permit = { scan: 100 };
    expect((await db.query("SELECT body FROM notes WHERE id = 7", permit)).rows).toEqual([["note 7"]]);
    expect((await db.query("SELECT * FROM notes LIMIT 5", permit)).rows).toHaveLength(5);
    expect((await db.query("EXPLAIN ANALYZE SELECT 1", permit)).columns).toEqual(["QUERY PLAN"]);
    for (const sql of [
      "SELECT * FROM notes WHERE body = 'note 7'",
      "SELECT count(*) FROM notes",
      "SELECT * FROM notes ORDER BY body LIMIT 1",
      "SELECT count(*) FROM generate_series(1, 50) a, generate_series(1, 50) b",
      "EXPLAIN (ANALYZE) SELECT * FROM notes",
    ])
      await expect(db.query(sql, permit), sql).rejects.toMatchObject({ code: "query_not_allowed" });
  });

  test("a time-out ends the statement", async () => {
    const hasty = upstreamAt(database.url, 300);
    const ending = await hasty.query("SELECT pg_sleep(50)").catch((error) => ({ error: error.message }));
    expect(ending.error).toMatch(/statement timeout|did not answer/);
    await hasty.close();
  });

  test("cancelling ends the statement in the database", async () => {
    const cancellation = new Cancellation();
    const call = db.query("SELECT pg_sleep(55)", {}, cancellation);
    await expect.poll(() => running("pg_sleep(55)"), { timeout: 20_000 }).toBe("1");
    cancellation.cancel();
    await expect(call).rejects.toThrow("cancelled");
    await expect.poll(() => running("pg_sleep(55)"), { timeout: 20_000 }).toBe("0");
  });
});
