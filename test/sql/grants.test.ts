import { beforeAll, describe, expect, test } from "vitest";
import { Project, Remit } from "../support/index.ts";
import { HAS_POSTGRES, TestDatabase } from "./database.ts";

const YAML = `
version: 1
name: sql
servers:
  db:
    postgres: "\${DB}"
    tools: { query: { effect: read }, describe_table: { effect: read } }
roles: { support: ["db.*"] }
users:
  ann: { roles: [support], tenant: acme }
  bob: { roles: [support], tenant: globex }
  cat: { roles: [support] }
agents:
  helper:
    inputs: [region]
    steps:
      read:
        delegate: true
        allow:
          db.*:
            tables: [public.customers]
            rows: 2
            columns: { public.customers: [id, name, region] }
            where: { public.customers: { tenant: $user.tenant, region: $input.region } }
`;

describe.skipIf(!HAS_POSTGRES)("from a superuser's URL to a filtered grant", () => {
  let database: TestDatabase;
  let remit: Remit;
  let diagnosis: { status: number; stdout: string };
  const start = (user: string, more = {}) =>
    remit.startRun("helper", { user, inputs: { region: "eu" }, ...more });
  const ids = async (grant) => {
    const reply = await remit.call(grant, "db__query", { sql: "SELECT id FROM customers ORDER BY id" });
    return reply.result?.structuredContent?.rows.flat() ?? reply.text;
  };

  beforeAll(async () => {
    database =
      new TestDatabase(`CREATE TABLE customers (id int, tenant text, region text, name text, ssn text);
      INSERT INTO customers VALUES (1, 'acme', 'eu'), (2, 'acme', 'us'), (3, 'globex', 'eu'), (4, 'globex', 'eu'), (5, 'globex', 'eu')`);
    const project = new Project(YAML, { env: { DB: database.urlOf("remit") } });
    diagnosis = await project.cli("doctor");
    const sql = await project.succeed("sql-setup", "db");
    database.admin(sql);
    project.env.DB = database.urlOf(/"(remit_reader_\w+)"/.exec(sql)[1]);
    remit = await new Remit(project).start();
  });

  test("doctor says why, prints the SQL, and is content once it has run", async () => {
    expect(diagnosis.status).toBe(1);
    expect(diagnosis.stdout).toMatch(/remit is a superuser[\s\S]*CREATE ROLE[\s\S]*AS RESTRICTIVE/);
    expect(await remit.project.succeed("doctor")).toContain("Nothing is wrong.");
  });

  test("each run sees its own rows, also at the same time", async () => {
    const grants = [await start("ann"), await start("bob"), await start("ann", { inputs: { region: "us" } })];
    const expected = [[1], [3, 4], [2]];
    await Promise.all(
      Array.from({ length: 30 }, async (_, n) => expect(await ids(grants[n % 3])).toEqual(expected[n % 3])),
    );
  });

  test("the cap on rows cuts no columns", async () => {
    const { result } = await remit.call(await start("bob"), "db__query", {
      sql: "SELECT id, name, region FROM customers",
    });
    expect(result.structuredContent).toMatchObject({ columns: ["id", "name", "region"], truncated: true });
    expect(JSON.parse(result.content[0].text)).toEqual(result.structuredContent);
  });

  test("a user without a tenant gets no grant", async () => {
    const reply = await remit.asAgent("helper", "POST /v1/runs", { user: "cat", inputs: { region: "eu" } });
    expect(reply.text).toContain("needs a tenant");
  });

  test("a narrowed grant and a sub-agent keep the filter, and cannot state their own", async () => {
    const allow = { "db.query": { rows: 1 } };
    expect(await ids(await start("bob", { allow }))).toEqual([3]);
    const { token, grant } = await start("bob");
    const child = await remit.request(`POST /v1/grants/${grant}/delegations`, {
      token,
      body: { objective: "count", allow },
    });
    expect(child.status, child.text).toBe(201);
    expect(await ids(child.body)).toEqual([3]);
    const wider = { "db.query": { where: { "public.customers": { tenant: "acme" } } } };
    const reply = await remit.asAgent("helper", "POST /v1/runs", {
      user: "bob",
      inputs: { region: "eu" },
      allow: wider,
    });
    expect(reply.status).toBe(400);
  });

  test("a misspelt table is an error at load", async () => {
    const project = new Project(YAML.replace("where: { public.customers", "where: { public.customer"), {
      env: remit.project.env,
    });
    expect((await project.cli("doctor")).stdout).toContain(
      "public.customer is not among this rule's `tables`",
    );
  });

  test("a query cannot change its role or filter, and no configuration lets it", async () => {
    const sql = "SELECT set_config('role', 'none', true)";
    expect((await remit.call(await start("ann"), "db__query", { sql })).refusal.code).toBe(
      "query_not_allowed",
    );
    const yaml = YAML.replace("    tools:", "    allow_functions: [set_config]\n    tools:");
    const { stdout } = await new Project(yaml, { env: remit.project.env }).cli("doctor");
    expect(stdout).toContain("With set_config, a query could lift `where`");
  });

  test("withholding another column ends old grants", async () => {
    const grant = await start("ann");
    remit.project.write("remit.yaml", YAML.replace("[id, name, region]", "[id, region]"));
    await remit.restart();
    expect(await ids(grant)).toContain("grant_ended");
  });
});
