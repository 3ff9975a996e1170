import fc from "fast-check";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { roleNameOf } from "../../src/upstreams/postgres/rule-role.ts";
import { psql } from "../support/postgres.ts";
import { HAS_POSTGRES, TestDatabase, upstreamAt } from "./database.ts";

const REFUSED = { code: "query_not_allowed" };

async function queryOnce(url: string, sql: string, permit?: object) {
  const db = upstreamAt(url);
  return db.query(sql, permit).finally(db.close);
}

describe.skipIf(!HAS_POSTGRES)("a login that could do harm", () => {
  let database: TestDatabase;
  beforeAll(() => {
    database = new TestDatabase("CREATE TABLE notes (id serial, body text); CREATE TABLE spare ()");
  });

  test.for([
    ["ALTER ROLE $ SUPERUSER", "is a superuser"],
    ["ALTER ROLE $ BYPASSRLS", "bypasses row security"],
    ["GRANT UPDATE (body) ON notes TO $", "can write to public.notes"],
    ["GRANT USAGE ON notes_id_seq TO $", "can write to public.notes_id_seq"],
    ["ALTER TABLE spare OWNER TO $; REVOKE ALL ON spare FROM $", "owns public.spare"],
    ["GRANT CREATE ON SCHEMA public TO $", "can create objects"],
    ["GRANT pg_execute_server_program TO $", "files or programs"],
    ["ALTER ROLE $ NOINHERIT; GRANT remit TO $", "can switch to remit, which is a superuser"],
  ])("is refused after %s", async ([change, why], { task }) => {
    const role = `${database.name}_${task.id.replace(/\W/g, "")}`;
    database.admin(`CREATE ROLE ${role} LOGIN; ${change.replaceAll("$", role)}`);
    await expect(queryOnce(database.urlOf(role), "SELECT 1")).rejects.toMatchObject({
      ...REFUSED,
      details: { reason: expect.stringContaining(why) },
    });
  });
});

describe.skipIf(!HAS_POSTGRES)("columns and where", () => {
  const SCHEMA = `
    CREATE TABLE customers (id int PRIMARY KEY, tenant varchar(20), name text, ssn text);
    CREATE TABLE orders (id int, customer int, tenant text, total numeric) PARTITION BY RANGE (id);
    CREATE TABLE orders_low PARTITION OF orders FOR VALUES FROM (0) TO (30);
    CREATE TABLE orders_high PARTITION OF orders DEFAULT;
    CREATE TABLE former_customers () INHERITS (customers);
    INSERT INTO customers SELECT n, (ARRAY['acme', 'a","b', 'b', NULL])[n % 4 + 1], 'name ' || n, 'secret ' || n
      FROM generate_series(1, 20) n;
    INSERT INTO former_customers VALUES (21, 'acme', 'gone', 'secret'), (22, 'b', 'gone', 'secret');
    INSERT INTO orders SELECT n, n % 22, (ARRAY['acme', 'a","b', 'b'])[n % 3 + 1], n * 1.5 FROM generate_series(1, 60) n;
    CREATE VIEW names WITH (security_invoker = on) AS SELECT id, tenant, name FROM customers;
    CREATE VIEW all_orders AS SELECT * FROM orders;
    CREATE VIEW view_of_view AS SELECT * FROM all_orders;
    CREATE MATERIALIZED VIEW kept_orders AS SELECT * FROM orders_low;
    CREATE FUNCTION every_order() RETURNS SETOF orders SECURITY DEFINER LANGUAGE sql AS 'TABLE public.orders';
    CREATE VIEW by_function WITH (security_invoker = on) AS SELECT * FROM every_order();
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    CREATE POLICY everyone ON orders USING (true)`;
  const permitFor = (...tenant: string[]) => ({
    tables: ["public.*"],
    columns: { "public.customers": ["id", "tenant", "name"] },
    where: { "public.customers": { tenant }, "public.orders": { tenant } },
  });
  const acme = permitFor("acme");
  const role = roleNameOf(acme);
  let database: TestDatabase;
  let db: ReturnType<typeof upstreamAt>;

  beforeAll(async () => {
    database = new TestDatabase(SCHEMA);
    await expect(queryOnce(database.url, "SELECT 1", acme)).rejects.toMatchObject(REFUSED);
    expect(await database.setUp(acme)).toEqual([]);
    db = upstreamAt(database.url);
  });
  afterAll(() => db.close());
  afterEach(() => vi.restoreAllMocks());

  test("a query gives what it gives on a copy with only the permitted data, or fails", async () => {
    const tenants = ["acme", 'a","b'];
    const copies = tenants.map((tenant) => {
      const copy = new TestDatabase(`${SCHEMA}; ALTER TABLE customers DROP ssn;
        DELETE FROM customers WHERE tenant IS DISTINCT FROM '${tenant}'; DELETE FROM orders WHERE tenant <> '${tenant}';
        REFRESH MATERIALIZED VIEW kept_orders`);
      return upstreamAt(copy.url);
    });
    const one = fc.constantFrom;
    const relation = fc.oneof(
      { weight: 5, arbitrary: one("customers", "ONLY customers", "orders", "names") },
      one("orders_low", "former_customers", "all_orders", "view_of_view", "kept_orders", "by_function"),
    );
    const value = fc.oneof(
      {
        weight: 4,
        arbitrary: one("a.id", "a.tenant", "count(*) OVER ()", "max(a.id) OVER (PARTITION BY a.tenant)"),
      },
      one("a.name", "a.ssn", "a.*", "to_jsonb(a)", "length(a::text)"),
    );
    const condition = fc.oneof(
      one("true", "a.tenant = 'b' OR true", "a.tenant IS NULL", "a.ssn LIKE 'secret 1%'"),
      fc.nat(25).map((n) => `100 / (a.id - ${n}) > 0`),
      relation.map((other) => `a.id NOT IN (SELECT id + 1 FROM ${other})`),
      relation.map((other) => `a.id < (SELECT count(*) FROM ${other})`),
    );
    const join = fc.oneof(
      fc.constant(""),
      fc
        .tuple(one("", "LEFT", "FULL"), relation)
        .map(([kind, other]) => `${kind} JOIN ${other} b ON a.id = b.id`),
    );
    const form = one("$", "$ UNION $", "WITH w AS ($) TABLE w", "SELECT count(*) FROM ($) s");
    const query = fc
      .tuple(form, value, relation, join, condition)
      .map(([outer, a, b, c, d]) => outer.replaceAll("$", `SELECT ${a} FROM ${b} a ${c} WHERE ${d}`));
    const sorted = ({ columns, rows }) => [columns, rows?.map((row) => JSON.stringify(row)).sort()];
    let answered = 0;
    await fc.assert(
      fc.asyncProperty(query, fc.nat(1), async (sql, which) => {
        const result = await db.query(sql, permitFor(tenants[which]));
        if (result.error) return void expect(result.error).not.toContain("secret");
        const expected = await copies[which].query(sql);
        // The two databases may test a row's conditions in different orders.
        fc.pre(!expected.error?.includes("division by zero"));
        expect(sorted(result)).toEqual(sorted(expected));
        answered++;
      }),
      { numRuns: 400 },
    );
    expect(answered).toBeGreaterThan(100);
    await Promise.all(copies.map((copy) => copy.close()));
  });

  test("a list admits each of its values, and an empty one no row", async () => {
    const sql = "SELECT DISTINCT tenant FROM orders ORDER BY 1";
    expect((await db.query(sql, permitFor("b", "acme"))).rows).toEqual([["acme"], ["b"]]);
    expect((await db.query(sql, permitFor())).rows).toEqual([]);
  });

  test("listings, errors and plans show nothing that is withheld", async () => {
    const firsts = async (...call) => (await db.call(...call, acme)).rows.map(([name]) => name);
    expect(await firsts("list_tables", {})).toEqual(["public.customers", "public.names", "public.orders"]);
    expect(await firsts("describe_table", { table: "customers" })).toEqual(["id", "tenant", "name"]);
    const narrow = { tables: ["public.names"] };
    expect((await db.call("list_tables", {}, narrow)).rows).toEqual([["public.names", "view", null]]);
    expect(await db.call("describe_table", { table: "public.orders" }, narrow)).toHaveProperty("error");
    expect((await db.query("SELECT ssm FROM customers")).error).toContain("ssn");
    expect((await db.query("SELECT ssm FROM customers", acme)).error).not.toContain("ssn");
    await expect(db.query("EXPLAIN ANALYZE TABLE orders", acme)).rejects.toMatchObject(REFUSED);
  });

  test("the application, and rules without a filter, keep every row", async () => {
    const app = `${database.name}_app`;
    database.admin(`CREATE ROLE ${app} LOGIN; GRANT ALL ON customers TO ${app}`);
    const sql = "WITH u AS (UPDATE customers SET name = name RETURNING 1) SELECT count(*) FROM u";
    expect(psql(database.urlOf(app), sql)).toBe("22");
    expect((await db.query("SELECT count(ssn) FROM customers")).rows).toEqual([["22"]]);
  });

  test.for([
    ["ALTER TABLE orders DISABLE ROW LEVEL SECURITY"],
    [`GRANT SELECT ON customers TO ${role}`],
    [`GRANT SELECT ON orders_high TO ${role}`],
    [`GRANT SELECT (id) ON former_customers TO ${role}`],
    ["ALTER VIEW names RESET (security_invoker)", "ALTER VIEW names SET (security_invoker)"],
    ["GRANT SELECT (ssn) ON customers TO PUBLIC", "REVOKE SELECT ON customers FROM PUBLIC"],
    ["GRANT SELECT ON view_of_view TO PUBLIC", "REVOKE SELECT ON view_of_view FROM PUBLIC"],
    [
      `DO $$ BEGIN EXECUTE format('ALTER POLICY %I ON orders USING (true)',
        (SELECT polname FROM pg_policy WHERE polrelid = 'orders'::regclass AND NOT polpermissive)); END $$`,
    ],
  ])("the rule is refused after %s, until it is set up again", async ([damage, repair]) => {
    database.admin(damage);
    await expect(queryOnce(database.url, "SELECT 1", acme)).rejects.toMatchObject(REFUSED);
    if (repair) database.admin(repair);
    expect(await database.setUp(acme)).toEqual([]);
  });

  test("a running server checks again", async () => {
    expect((await db.query("SELECT 1", acme)).rows).toEqual([[1]]);
    database.admin("ALTER TABLE customers DISABLE ROW LEVEL SECURITY");
    vi.spyOn(performance, "now").mockReturnValue(performance.now() + 16_000);
    await expect(db.query("SELECT 1", acme)).rejects.toMatchObject(REFUSED);
  });

  test("any name and the usual types can be filtered, and a view cannot", async () => {
    const table = 'public.a"; b\n--';
    database.admin(`CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN code AS int;
      CREATE TABLE "a""; b\n--" ("Who's ""it" text, "user" uuid, n int8, m mood, c char(3), d code, b bool);
      INSERT INTO "a""; b\n--" SELECT 'x', '${"0".repeat(32)}', n, 'glad', 'abc', 1, true FROM generate_series(1, 3) n`);
    const filter = {
      "Who's \"it": ["x"],
      user: ["0".repeat(32)],
      n: ["2"],
      m: ["glad"],
      c: ["abc"],
      d: ["1"],
      b: ["true"],
    };
    const permit = { tables: [table], columns: { [table]: ["n"] }, where: { [table]: filter } };
    expect(await database.setUp(permit)).toEqual([]);
    expect((await queryOnce(database.url, 'SELECT n FROM "a""; b\n--"', permit)).rows).toEqual([["2"]]);
    const onView = { tables: ["public.all_orders"], where: { "public.all_orders": { tenant: [] } } };
    expect(await database.setUp(onView)).toEqual([expect.stringContaining("has no row security")]);
  });
});
