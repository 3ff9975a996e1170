import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { Cluster } from "../../test/support/cluster.mjs";
import { defer } from "../harness/cleanup.mjs";
import { projectFile } from "../harness/processes.mjs";
import { report } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";
import { startStdio } from "../harness/stdio-child.mjs";

const ROWS = 100_000;
const RIVAL = "server-postgres";

async function startDatabase() {
  const cluster = await Cluster.create();
  defer(() => cluster.remove());
  const client = new pg.Client(cluster.url);
  await client.connect();
  await client.query(`
    CREATE TABLE orders (id int PRIMARY KEY, customer text, total numeric);
    INSERT INTO orders SELECT n, 'customer ' || n, n / 100.0 FROM generate_series(1, ${ROWS}) n;
    ANALYZE orders;
    CREATE ROLE reader LOGIN;
    GRANT SELECT ON orders TO reader`);
  await client.end();
  return cluster.url.replace("remit@", "reader@");
}

function startRemit(url) {
  const folder = mkdtempSync(join(tmpdir(), "remit-bench-"));
  defer(() => rmSync(folder, { recursive: true, force: true }));
  const config = join(folder, "remit.yaml");
  const spec = {
    version: 1,
    name: "bench",
    servers: { db: { postgres: url, tools: { query: { effect: "read" } } } },
    roles: { analyst: ["db.query"] },
    users: { bench: { roles: ["analyst"] } },
    agents: { bench: { steps: { read: { allow: { "db.query": { tables: ["public.orders"] } } } } } },
  };
  writeFileSync(config, JSON.stringify(spec));
  const args = [projectFile("dist/bin/remit.js"), "--config", config, "stdio", "--agent", "bench"];
  return startStdio(args, { PATH: process.env.PATH, REMIT_STATE: join(folder, "state") });
}

/** The ids are random, so that a cache of statements gains little. */
function pointQueries(name, server, tool) {
  async function action() {
    const id = 1 + Math.floor(Math.random() * ROWS);
    const sql = `SELECT id, customer, total FROM orders WHERE id = ${id}`;
    const result = await server.ask("tools/call", { name: tool, arguments: { sql } });
    if (!result?.content[0].text.includes(`"customer ${id}"`)) throw new Error(JSON.stringify(result));
  }
  return { name, server, prepare: () => action };
}

export async function run(options) {
  const url = await startDatabase();
  const rival = startStdio(
    [projectFile("node_modules/@modelcontextprotocol/server-postgres/dist/index.js"), url],
    {},
  );
  const remit = startRemit(url);
  await Promise.all([rival.greet(), remit.greet()]);
  const cases = [pointQueries(RIVAL, rival, "query"), pointQueries("remit", remit, "db__query")];
  for (const callers of [options.callers, 1]) {
    report({
      title: `Point queries, each server over its own stdio (remit stdio), ${callers} at a time`,
      results: await compare(cases, { ...options, callers }),
      figures: ["perSecond", "p50", "p99", "cpuMicros"],
      targets: [{ figure: "perSecond", of: "remit", to: RIVAL, atLeast: 1 }],
    });
  }
}
