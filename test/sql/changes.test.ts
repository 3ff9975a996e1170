import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { beforeAll, describe, expect, test } from "vitest";
import { problemsOf } from "../config/fixture.ts";
import { expectAllowed, expectRefused, onCleanup, type Remit, serve } from "../support/index.ts";
import { HAS_POSTGRES, TestDatabase } from "./database.ts";

const SECRET = `whsec_${randomBytes(32).toString("base64")}`;

const CONFIG = `
version: 1
name: changes
servers:
  db:
    postgres: "\${URL}"
    changes: { webhook: "\${HOOK}", secret: "\${SECRET}" }
    table_labels: { public.notes.body: [private] }
    tools:
      query: { effect: read }
      propose_change: { effect: write }
roles: { all: [db.*] }
budgets: { b: { writes: { run: 2 } } }
agents:
  analyst:
    budget: b
    users: { asserted: true, roles: [all] }
    steps:
      work:
        allow:
          db.query: { tables: [public.notes] }
          db.propose_change: {}
`;

describe("loading", () => {
  const variables = { URL: "postgres://reader@db.test/shop", HOOK: "https://changes.test/hook", SECRET };
  const problems = (old = "", instead = "") =>
    problemsOf(CONFIG.replace(old, instead), { variables, pins: {} });

  test("needs no connection", () => expect(problems()).toEqual([]));

  test.each([
    ["has nowhere to send to", /changes: .*/, ""],
    ["The secret must be whsec_", "${SECRET}", "short"],
    ["sends a request", "effect: write", "effect: read"],
    ["have no preview", "effect: write", "effect: write, preview: { tool: query }"],
    ["needs `tables`", "tables: [public.notes]", ""],
    ["schema.table", "[public.notes]", "[notes]"],
    ["one by one", "[public.notes]", "[pg_catalog.*]"],
    ["for the tools that read", "propose_change: {}", "propose_change: { tables: [public.notes] }"],
    ["schema.table.column", "public.notes.body", "body"],
    [
      "taken for SQL",
      "roles:",
      "objects: { Note: { lookup: { tool: db.query, args: { sql: $id } } } }\nroles:",
    ],
  ])("refuses what gets: %s", (words, old, instead) => {
    expect(JSON.stringify(problems(old, instead))).toContain(words);
  });
});

describe.skipIf(!HAS_POSTGRES)("propose_change", () => {
  const received = [];
  const hook = { calls: () => [...received] };
  let status = 202;
  const receiver = createServer(async (request, response) => {
    received.push({ headers: request.headers, body: await text(request) });
    response.writeHead(status, { location: "/elsewhere", connection: "close" }).end("internal words");
  });
  let database: TestDatabase;
  let remit: Remit;
  const start = () => remit.startRun("analyst", { user: "ann" });
  const propose = (grant) =>
    remit.call(grant, "db__propose_change", { sql: "DELETE FROM notes", reason: "Old." });

  beforeAll(async () => {
    await once(receiver.listen(0, "127.0.0.1"), "listening");
    onCleanup(() => receiver.close());
    database = new TestDatabase("CREATE TABLE notes AS SELECT 'kept' AS body");
    const HOOK = `http://127.0.0.1:${receiver.address().port}/hook`;
    remit = await serve(CONFIG, { env: { URL: database.url, HOOK, SECRET } });
  });

  test("hands the statement over, signed, within the budget, and never runs it", async () => {
    const grant = await start();
    const { change } = (await expectAllowed(propose(grant))).structuredContent;
    const [{ body, headers }] = received;
    expect(headers["webhook-id"]).toBe(change);
    expect(new Webhook(SECRET).verify(body, headers)).toMatchObject({
      type: "change.proposed",
      data: {
        change,
        server: "db",
        sql: "DELETE FROM notes",
        reason: "Old.",
        run: grant.run,
        agent: "analyst",
        user: "ann",
      },
    });
    await expectAllowed(propose(grant));
    await expectRefused(propose(grant), "budget_exceeded", hook);
    expect(database.admin("TABLE notes")).toBe("kept");
    expect(remit.project.stored()).not.toContain("DELETE FROM notes");
  });

  test("the database's own labels do not pass to the change system unasked", async () => {
    const grant = await start();
    await expectAllowed(remit.call(grant, "db__query", { sql: "TABLE notes" }));
    await expectRefused(propose(grant), "flow_denied", hook);
  });

  test.each([
    [400, "upstream_unavailable"],
    [307, "upstream_unavailable"],
    [500, "outcome_unknown"],
  ])("status %i is %s, and nothing is sent again", async (answer, code) => {
    status = answer;
    received.length = 0;
    const { refusal, text } = await propose(await start());
    expect([refusal.code, received.length]).toEqual([code, 1]);
    expect(text).not.toContain("internal words");
  });

  test("a proposal that reaches nobody costs nothing", async () => {
    await once(receiver.close(), "close");
    const grant = await start();
    for (let tries = 0; tries < 3; tries++)
      expect((await propose(grant)).refusal.code).toBe("upstream_unavailable");
  });
});
