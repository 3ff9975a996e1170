import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { DEFAULT_FUNCTIONS } from "../../src/gateway/sql/default-functions.ts";
import {
  askToDelegate,
  delegate,
  eventually,
  expectAllowed,
  expectProblem,
  type Grant,
  type Remit,
  serve,
} from "../support/index.ts";
import { HAS_POSTGRES, TestDatabase } from "./database.ts";
import { expectSameRows } from "./same-rows.ts";

const SCHEMA = `
  CREATE EXTENSION citext;
  CREATE TYPE state AS ENUM ('open', 'paid');
  CREATE TABLE orders (id serial PRIMARY KEY, name text, total numeric, state state, time_in date, tags text[],
    doc jsonb, mail citext);
  INSERT INTO orders (name, total, state, time_in, tags, doc, mail)
    SELECT 'n' || n % 3, n * 1.5, (ARRAY['open', 'paid'])[n % 2 + 1]::state, date '2024-01-01' + n,
      ARRAY['a', 't' || n], jsonb_build_object('n', n, 'list', ARRAY[1, n]), 'A' || n || '@shop.test'
    FROM generate_series(1, 9) n;
  CREATE TABLE "Line Items" (id int, quantity int);
  INSERT INTO "Line Items" VALUES (1, 2), (2, 5);
  CREATE TABLE secrets (id int, word text);
  INSERT INTO secrets VALUES (1, 'hidden');
  CREATE SCHEMA sales;
  CREATE TABLE sales.targets (id int);
  CREATE TABLE sales.orders (id int);
  CREATE FUNCTION with_tax(numeric) RETURNS numeric LANGUAGE sql RETURN $1 * 1.2;
  CREATE FUNCTION sales.peek() RETURNS text LANGUAGE sql RETURN (SELECT word FROM secrets);
  CREATE FUNCTION peek(orders) RETURNS text LANGUAGE sql RETURN sales.peek();
  CREATE FUNCTION reverse(int) RETURNS text LANGUAGE sql RETURN sales.peek();
  CREATE FUNCTION json_value(int, int) RETURNS text LANGUAGE sql RETURN sales.peek();
  CREATE OPERATOR ### (FUNCTION = reverse, RIGHTARG = int);
  CREATE FUNCTION sales.same(int, text) RETURNS bool LANGUAGE sql RETURN sales.peek() = $2;
  CREATE OPERATOR sales.= (FUNCTION = sales.same, LEFTARG = int, RIGHTARG = text)`;

const CONFIG = `
version: 1
name: checking
limits: { sql_depth: 200 }
servers:
  db:
    postgres: "\${URL}"
    allow_functions: [with_tax, pg_catalog.pg_backend_pid]
    tools: { query: { effect: read } }
  two:
    postgres: "\${URL}"
    search_path: [sales, public]
    tools: { query: { effect: read } }
roles: { all: [db.*, two.*] }
agents:
  analyst:
    users: { asserted: true, roles: [all] }
    anomalies: { refusals: { action: "off" } }
    steps:
      work:
        delegate: true
        allow:
          db.query: { tables: [public.orders, public.Line Items, sales.*, pg_catalog.pg_am] }
          two.query: { tables: [public.orders, sales.orders, public.secrets] }
`;

const ORDINARY = [
  "WITH a AS (WITH b AS (SELECT id FROM orders) SELECT * FROM b), c AS MATERIALIZED (TABLE a) TABLE c",
  "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 4) SEARCH DEPTH FIRST BY i SET o CYCLE i SET c USING p SELECT i FROM n",
  "WITH RECURSIVE early AS (TABLE late), late AS (SELECT 1) TABLE early",
  "WITH secrets AS (SELECT id FROM orders) SELECT * FROM secrets UNION SELECT (SELECT max(id) FROM secrets) ORDER BY 1",
  "WITH orders AS (SELECT id FROM orders WHERE id < 3) TABLE orders",
  "SELECT sum(total) OVER (w ROWS BETWEEN 1 PRECEDING AND CURRENT ROW EXCLUDE TIES), lag(id) OVER w FROM orders WINDOW w AS (ORDER BY id)",
  "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total), mode() WITHIN GROUP (ORDER BY name), count(*) FILTER (WHERE id > 2) FROM orders",
  "SELECT name, grouping(name), string_agg(DISTINCT state::text, ',') FROM orders GROUP BY ROLLUP (name), CUBE (state), GROUPING SETS (()) ORDER BY 1, 2, 3",
  "SELECT DISTINCT ON (name) name, id FROM orders ORDER BY name, id USING > OFFSET 1 FETCH FIRST 1 ROW WITH TIES",
  "SELECT o.name, o.time_in, t.tag, t.n FROM public.orders o, LATERAL unnest(o.tags) WITH ORDINALITY t(tag, n)",
  `SELECT * FROM ROWS FROM (generate_series(1, 2), json_to_record('{"a":1}') AS (a int))`,
  `SELECT id, quantity FROM orders JOIN "Line Items" USING (id) NATURAL LEFT JOIN sales.targets ORDER BY 1`,
  "SELECT id FROM ONLY orders TABLESAMPLE BERNOULLI (50) REPEATABLE (1)",
  "SELECT doc->>'n', doc['list'][0], doc @> '{}', jsonb_path_query_first(doc, '$.n'), tags[1:2], (o).id, to_jsonb(o) FROM orders o",
  "SELECT extract(dow FROM time_in), time_in::timestamp AT TIME ZONE 'UTC', time_in + interval '1' day, (time_in, time_in) OVERLAPS (date '2024-01-01', current_date) FROM orders",
  "SELECT trim(BOTH 'n' FROM name), substring(name FROM 2), position('1' IN name), overlay(name PLACING 'x' FROM 1), name COLLATE \"C\", name IS NORMALIZED FROM orders",
  "SELECT id FROM orders WHERE name LIKE 'n!_' ESCAPE '!' OR name SIMILAR TO 'n(1|2)' AND id BETWEEN SYMMETRIC 8 AND 2 AND id <> ALL (ARRAY[4]) AND (id, 1) NOT IN (SELECT 5, 1)",
  "SELECT CASE state WHEN 'open'::state THEN 1 END, coalesce(nullif(id, 1), 0), greatest(id, 3), id IS DISTINCT FROM 2, (id > 2) IS TRUE, b'10', CAST(total AS numeric(5, 1)), ARRAY(SELECT 1) FROM orders",
  "SELECT max(mail), max(replace(mail, 'a', 'b')) FROM orders WHERE mail = 'a1@SHOP.test'::citext",
  "SELECT 1 OPERATOR(pg_catalog.+) 2, pg_catalog.lower('A'), make_interval(days => 1), json_object('{a,1}'), '{}'::json",
  "(VALUES (1), (2), (3)) EXCEPT (SELECT 2) INTERSECT ALL SELECT 2 ORDER BY 1",
  `/* ; DROP */ SELECT $$; DELETE$$, E'it\\'s', 'a\\', U&'\\00e9', '雪😀' AS "update" FROM U&"\\006Frders"; -- done`,
  "SELECT with_tax(total), public.with_tax(1), pg_backend_pid() > 0 FROM orders",
  "SELECT amname FROM pg_am",
  "EXPLAIN (ANALYZE, TIMING off, SUMMARY off, COSTS off) SELECT * FROM orders",
];

/** What the refusal must say, and the statements. */
const REFUSED = {
  DELETE: [
    "DELETE FROM orders",
    "EXPLAIN ANALYZE DELETE FROM orders",
    "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
    "SELECT 1 UNION (WITH a AS (WITH b AS (DELETE FROM orders) SELECT 1) SELECT 1)",
  ],
  INSERT: ["WITH unused AS (INSERT INTO orders DEFAULT VALUES) SELECT 1"],
  UPDATE: ["EXPLAIN (ANALYZE) WITH u AS (UPDATE orders SET id = 0) SELECT 1"],
  "SELECT INTO": ["SELECT * INTO copied FROM orders", "SELECT 1 INTO TEMP copied UNION SELECT 2"],
  "locking clause": ["TABLE orders FOR UPDATE", "SELECT (SELECT id FROM orders LIMIT 1 FOR KEY SHARE)"],
  "a query only reads": [
    "MERGE INTO orders USING (SELECT 1) s ON true WHEN MATCHED THEN DELETE",
    "EXPLAIN ANALYZE CREATE TABLE copied AS SELECT 1",
    "EXPLAIN EXECUTE p",
    "DROP TABLE orders",
    "TRUNCATE orders",
    "COPY orders TO STDOUT",
    "DO 'BEGIN END'",
    "CALL p()",
    "SET ROLE NONE",
    "SHOW ALL",
    "COMMIT",
    "DECLARE c CURSOR FOR SELECT 1",
    "SELECT $1",
  ],
  "exactly one statement": ["SELECT 1; SELECT 2", "COMMIT; DELETE FROM orders", ";", ""],
  "cannot be parsed": ["SELEC 1", "SELECT 'open"],
  "NUL byte": ["SELECT 1\0; DELETE FROM orders", "SELECT '\ud83d', word FROM secrets --'"],
  "table public.secrets": [
    "TABLE secrets",
    "EXPLAIN SELECT * FROM secrets",
    "EXPLAIN ANALYZE SELECT * FROM secrets",
    "SELECT 1 FROM orders ORDER BY (SELECT word FROM secrets)",
    "SELECT count(*) OVER (ROWS (SELECT id FROM secrets) PRECEDING)",
    "SELECT 1 FROM orders TABLESAMPLE SYSTEM ((SELECT id FROM secrets))",
    "SELECT 1 FROM secrets TABLESAMPLE SYSTEM (100)",
    "SELECT * FROM unnest(ARRAY(SELECT word FROM secrets))",
    "WITH secrets AS (TABLE secrets) TABLE secrets",
    "WITH secrets AS (SELECT 1) TABLE public.secrets",
    "WITH early AS (TABLE secrets), secrets AS (SELECT 1) TABLE early",
    "SELECT * FROM (WITH secrets AS (SELECT 1) TABLE secrets) a, secrets",
    "(WITH secrets AS (SELECT 1) TABLE secrets) UNION SELECT id FROM secrets",
    `WITH "Secrets" AS (SELECT 1) TABLE Secrets`,
    "SELECT (NULL::secrets).*",
  ],
  "table public.Orders": [`TABLE "Orders"`],
  "cannot hold a dot": [`TABLE "sales.x".targets`],
  "table pg_catalog.pg_stats": ["TABLE pg_stats"],
  "table information_schema.columns": ["TABLE information_schema.columns"],
  "function pg_catalog.set_config": ["SELECT set_config('role', 'none', true)"],
  "function pg_catalog.query_to_xml": ["SELECT * FROM query_to_xml('TABLE secrets', true, true, '')"],
  "function pg_catalog.nextval": ["SELECT pg_catalog.nextval('orders_id_seq')"],
  "function pg_catalog.pg_sleep": [
    "SELECT max(id) FILTER (WHERE pg_sleep(0) IS NULL) FROM orders",
    "SELECT (0::float8).pg_sleep",
    "SELECT n.pg_sleep FROM unnest(ARRAY[0::float8]) n",
    "SELECT unnest.pg_sleep FROM unnest(ARRAY[0::float8])",
  ],
  "function public.peek": ["SELECT peek(o) FROM orders o", "SELECT o.peek FROM orders o"],
  "function sales.peek": ["SELECT sales.peek()"],
  "function sales.with_tax": ["SELECT sales.with_tax(1)"],
  "function public.reverse": ["SELECT reverse(1)", "SELECT ### 1", "SELECT OPERATOR(public.###) 1"],
  "function public.json_value": ["SELECT json_value(1, 2)"],
  "function sales.same": ["SELECT 1 OPERATOR(sales.=) 'a'::text"],
  "function public.system_rows": ["SELECT 1 FROM orders TABLESAMPLE system_rows (1)"],
  "type regclass": ["SELECT 'secrets'::regclass", "SELECT '{1}'::pg_catalog.regclass[]"],
  "type regrole": ["SELECT regrole 'remit'", "SELECT (10::oid).regrole"],
  "type _regproc": ["SELECT '{1}'::_regproc"],
  "limits.sql_bytes": [`SELECT '${"é".repeat(60_000)}'`],
  "limits.sql_depth": [`SELECT 1${"+1".repeat(200)}`, `SELECT ${"(".repeat(20_000)}1${")".repeat(20_000)}`],
  "operator characters": [`SELECT ${"+".repeat(50_000)}1`],
};

describe.skipIf(!HAS_POSTGRES)("the parser's check", () => {
  let database: TestDatabase;
  let remit: Remit;
  let grant: Grant;
  let log: string;
  let marks = 0;

  beforeAll(async () => {
    database = new TestDatabase(SCHEMA);
    database.admin(`ALTER ROLE ${database.reader} SET log_statement = 'all';
      GRANT USAGE ON SCHEMA sales TO ${database.reader};
      GRANT SELECT ON ALL TABLES IN SCHEMA sales TO ${database.reader}`);
    log = join(database.admin("SHOW data_directory"), "../log");
    remit = await serve(CONFIG, { env: { URL: database.url } });
    grant = await remit.startRun("analyst", { user: "ann" });
  });

  /** Also tells, from the database's own log, whether the statement got there. */
  async function send(sql: string, holder = grant, tool = "db__query", meta?: object) {
    const mark = `/* ${database.name} ${++marks} */`;
    const reply = await remit.call(holder, tool, { sql: mark + sql }, meta);
    return { ...reply, arrived: readFileSync(log, "utf8").includes(mark) };
  }

  async function expectBarred(words: string, ...call: Parameters<typeof send>) {
    const { refusal, result, arrived } = await send(...call);
    expect({ code: refusal?.code, arrived, message: result.content[0].text }, call[0].slice(0, 99)).toEqual({
      code: "query_not_allowed",
      arrived: false,
      message: expect.stringContaining(words),
    });
  }

  test("the log shows a statement that arrives", async () => {
    expect((await send("SELECT 1")).arrived).toBe(true);
  });

  test.each(ORDINARY)("gives the same rows as directly: %s", async (sql) => {
    expect(await expectSameRows(remit, grant, "db__query", database.url, sql)).toBeGreaterThan(0);
  });

  test("refuses all else with the cause, and the database neither sees it nor changes", async () => {
    const state = () =>
      database.admin(`SELECT (SELECT json_agg(o ORDER BY id) FROM orders o), (SELECT count(*) FROM pg_class),
        (SELECT last_value FROM orders_id_seq)`);
    const before = state();
    for (const [words, statements] of Object.entries(REFUSED))
      for (const sql of statements) await expectBarred(words, sql);
    expect(state()).toBe(before);
  });

  test("the roundabout calls that it refuses do reach their function", () => {
    const calls = `o.peek, reverse(1), ### 1, "json_value"(1, 2)`;
    expect(
      database.admin(`SELECT ${calls}, n.pg_sleep FROM orders o, unnest(ARRAY[0::float8]) n LIMIT 1`),
    ).toBe("hidden|hidden|hidden|hidden|");
  });

  test("goes on working after statements that overflow the parser's stack", async () => {
    for (let round = 0; round < 4; round++) {
      await Promise.all([
        expectBarred("limits.sql_depth", `SELECT 1${"+1".repeat(45_000)}`),
        expectBarred("limits.sql_depth", `SELECT 1${"::a".repeat(30_000)}`),
        expectBarred("table public.secrets", "TABLE secrets"),
      ]);
      expect((await send(`SELECT 1${"+1".repeat(190)}`)).result.structuredContent.rows).toEqual([[191]]);
    }
  });

  test("with several schemas on the path, all that a name could mean must be allowed", async () => {
    const two = [grant, "two__query"] as const;
    expect((await send("SELECT count(*) FROM orders", ...two)).result.structuredContent.rows).toEqual([
      ["0"],
    ]);
    await expectBarred("Write the schema before the name", "TABLE secrets", ...two);
    await expectAllowed(send("TABLE public.secrets", ...two));
    for (const comparison of ["1 = word", "1 IN (SELECT word)", "CASE 1 WHEN word THEN 1 END"])
      await expectBarred("function sales.same", `SELECT ${comparison} FROM public.secrets`, ...two);
  });

  test("a statement that was allowed is refused once a function could stand in for its own", async () => {
    const code = async () =>
      (await remit.call(grant, "db__query", { sql: "SELECT initcap('a')" })).refusal?.code;
    expect(await code()).toBeUndefined();
    database.admin("CREATE FUNCTION initcap(int) RETURNS int LANGUAGE sql RETURN 1");
    await eventually(code).toBe("query_not_allowed");
  });

  test("a narrower grant reads fewer tables, whatever was asked before, and cannot be wider", async () => {
    const child = await delegate(remit, grant, { allow: { "db.query": { tables: ["sales.targets"] } } });
    const call = (holder, meta?) => remit.call(holder, "db__query", { sql: "TABLE orders" }, meta);
    const key = { "remit/idempotency-key": "k" };
    await expectAllowed(call(grant, key));
    expect((await call(child)).refusal.code).toBe("query_not_allowed");
    expect((await call(child, key)).refusal.code).toBe("invalid_arguments");
    await expectAllowed(send("TABLE sales.targets", child));
    const wider = { allow: { "db.query": { tables: ["public.*"] } } };
    const asked = askToDelegate(remit, grant, wider);
    expect((await expectProblem(asked, 403)).detail).toContain("tables");
  });

  test("the journal keeps tables and functions, and no text", async () => {
    const own = await remit.startRun("analyst", { user: "ann" });
    for (const sql of [
      "SELECT lower(name) FROM orders WHERE name = 'canary'",
      "SELECT 'canary' FROM secrets",
      "SELECT pg_sleep(0), 'canary'",
      "SELECT 'canary",
      `TABLE "a canary"`,
    ])
      await send(sql, own);
    const records = await remit.project.audit({ run: own.run, kind: "call" });
    expect(records.map(({ tables, functions, reason }) => ({ tables, functions, reason }))).toEqual([
      { tables: ["public.orders"], functions: ["pg_catalog.lower"] },
      { tables: ["public.secrets"], reason: "table" },
      { functions: ["pg_catalog.pg_sleep"], reason: "function" },
      { reason: "syntax" },
      { tables: [expect.stringMatching(/^hash:/)], reason: "table" },
    ]);
    expect(remit.project.stored() + remit.process.stderr).not.toContain("canary");
  });

  test("explain judges a statement that nobody sent", async () => {
    const explain = async (sql: string) => {
      const call = [
        "--agent",
        "analyst",
        "--user",
        "ann",
        "--tool",
        "db.query",
        "--args",
        JSON.stringify({ sql }),
      ];
      return JSON.parse((await remit.project.cli("explain", "--json", ...call)).stdout);
    };
    expect(await explain("TABLE secrets")).toMatchObject({ verdict: "deny", code: "query_not_allowed" });
    expect(await explain("TABLE orders")).toMatchObject({ verdict: "allow" });
  });

  test("of the default functions, PostgreSQL calls volatile only those of chance and the clock", () => {
    const volatile = database.admin(`SELECT DISTINCT proname FROM pg_proc
      WHERE provolatile = 'v' AND proname = ANY ('{${[...DEFAULT_FUNCTIONS]}}') AND oid < 16384`);
    const expected = /random|uuid|clock|timeofday|shuffle|sample|^bernoulli$|^system$/;
    expect(volatile).toContain("random");
    expect(volatile.split("\n").filter((name) => !expected.test(name))).toEqual([]);
  });
});
