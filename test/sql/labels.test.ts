import { beforeAll, describe, expect, test } from "vitest";
import { expectAllowed, expectRefused, Fixture, type Remit, serve, tool } from "../support/index.ts";
import { HAS_POSTGRES, TestDatabase } from "./database.ts";

const web = new Fixture({ tools: { search: tool({ text: "string" }) } });

const CONFIG = `
version: 1
name: table-labels
servers:
  db:
    postgres: "\${URL}"
    table_labels:
      public.customers.email: [pii]
      public.visits.address: [pii]
      public.payments: [finance]
      public.customer_names: []
      hr.*: [staff]
      public.customers.e_mail: [pii]
      public.payment: [finance]
    tools: { query: { effect: read } }
  web:
    command: node
    args: ${web.args}
    tools: { search: { effect: read, open_world: true } }
roles: { all: [db.*, web.*] }
agents:
  analyst:
    users: { asserted: true, roles: [all] }
    steps:
      work:
        allow:
          db.query: { tables: [public.*, hr.*, pg_catalog.pg_stats] }
          web.search: {}
`;

const BROUGHT = {
  "": [
    "SELECT id, c.name, count(*) FROM customers c GROUP BY 1, 2",
    "SELECT o.*, o.email, c.name FROM orders o JOIN customers c USING (id)",
    "SELECT * FROM orders WHERE id IN (SELECT id FROM customers)",
    "WITH payments AS (SELECT name FROM customers) SELECT * FROM payments",
    "SELECT * FROM customer_names",
    "SELECT id FROM visits_1",
  ],
  pii: [
    "SELECT email FROM customers",
    "SELECT public.customers.email FROM customers",
    "SELECT count(*) FROM customers c WHERE c.email LIKE 'a%'",
    "SELECT (SELECT email) FROM customers",
    "TABLE customers",
    "SELECT c.* FROM customers c",
    "SELECT customers FROM customers",
    "SELECT c::text FROM customers c",
    "SELECT c.to_json FROM customers c",
    "SELECT z FROM customers c(x, y, z)",
    "SELECT j FROM (customers CROSS JOIN (SELECT 1) one) j",
    "SELECT z FROM (customers CROSS JOIN (SELECT 1) one) j(x, y, z)",
    "SELECT 1 FROM customers NATURAL JOIN orders",
    "SELECT 1 FROM customers JOIN orders USING (email)",
    "SELECT * FROM view_of_view",
    "SELECT address FROM visits_1",
  ],
  finance: ["SELECT count(*) FROM payments", "EXPLAIN TABLE payments"],
  staff: ["SELECT 1 FROM hr.people"],
  "finance,pii,staff": ["SELECT most_common_vals::text FROM pg_stats"],
};

describe.skipIf(!HAS_POSTGRES)("labels on tables and columns", () => {
  let remit: Remit;
  const start = () => remit.startRun("analyst", { user: "ann" });
  const query = (grant, sql) => expectAllowed(remit.call(grant, "db__query", { sql }));

  beforeAll(async () => {
    const database = new TestDatabase(`
      CREATE TABLE customers (id int, name text, email text);
      CREATE TABLE orders (id int, email text);
      CREATE TABLE payments (id int);
      CREATE TABLE visits (id int, address text) PARTITION BY LIST (id);
      CREATE TABLE visits_1 PARTITION OF visits DEFAULT;
      CREATE VIEW customer_names AS SELECT name FROM customers;
      CREATE MATERIALIZED VIEW renamed AS SELECT email AS contact FROM customers;
      CREATE VIEW view_of_view AS TABLE renamed;
      CREATE SCHEMA hr; CREATE TABLE hr.people (id int)`);
    database.admin(
      `GRANT USAGE ON SCHEMA hr TO ${database.reader}; GRANT SELECT ON hr.people TO ${database.reader}`,
    );
    remit = await serve(CONFIG, { env: { URL: database.url } });
  });

  test("a query brings those of all that it can reveal, and no others", async () => {
    const grant = await start();
    const cases = Object.entries(BROUGHT).flatMap(([labels, all]) => all.map((sql) => [sql, labels]));
    for (const [sql] of cases) await query(grant, sql);
    const records = await remit.project.audit({ run: grant.run, kind: "call" });
    expect(records.map(({ labels = [] }, index) => [cases[index][0], labels.sort().join()])).toEqual(cases);
  });

  test("doctor reports the labels that are on nothing", async () => {
    const { status, stdout } = await remit.project.cli("doctor", "--json");
    const stray = new Set(stdout.match(/(?<=The database has no )[^,]+/g));
    expect([status, ...stray]).toEqual([1, "public.customers.e_mail", "public.payment"]);
  });

  test("a labelled column closes the way out, and leaves the database open", async () => {
    const grant = await start();
    const search = () => remit.call(grant, "web__search", { text: "x" });
    await query(grant, "SELECT name FROM customers");
    await expectAllowed(search());
    await query(grant, "SELECT email FROM customers");
    expect((await expectRefused(search(), "flow_denied", web)).message).toContain('"pii"');
    await query(grant, "TABLE payments");
  });
});
