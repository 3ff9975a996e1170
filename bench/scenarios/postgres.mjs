import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { openPostgresStore } from "../../dist/store/postgres/open.js";
import { Cluster, POSTGRES_BIN } from "../../test/support/cluster.mjs";
import { startContenders } from "../contenders/index.mjs";
import { remitCase, startRemit } from "../contenders/remit.mjs";
import { stdioEcho } from "../contenders/upstreams.mjs";
import { defer } from "../harness/cleanup.mjs";
import { thisProcess } from "../harness/processes.mjs";
import { report } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";
import { stepCase } from "./step.mjs";

const CALLERS_A_NODE = 8;
const RECORD_BYTES = 400;

/** The CPU time of all the cluster's processes that are alive. Only Linux tells it. */
function cpuMicrosOf(cluster) {
  const [postmaster] = readFileSync(join(cluster.data, "postmaster.pid"), "utf8").split("\n");
  const children = readFileSync(`/proc/${postmaster}/task/${postmaster}/children`, "utf8").trim().split(" ");
  return children.reduce(
    (sum, pid) => sum + parseInt(readFileSync(`/proc/${pid}/schedstat`, "utf8"), 10) / 1000,
    0,
  );
}

/** Returns an action that admits a write on a store that has a caller idle, under that store's own run. */
async function admissionsOn(stores, remit, per) {
  const idle = [];
  for (const store of stores)
    idle.push(...Array(CALLERS_A_NODE).fill({ store, ...(await remit.startRun()) }));
  const charge = (meter, span) => ({ meter, amount: 1n, limit: { span, per, most: 10n ** 12n } });
  return async () => {
    const caller = idle.pop();
    const { store, run, grant } = caller;
    const { kind } = await store.calls.admit({
      grants: [{ id: grant, revokedServers: 0 }],
      charges: [charge(`${run}/writes`, "run"), charge(per === "user" ? `writes/${run}` : "writes", "hour")],
      durable: true,
      record: { kind: "call", run, grant, rule: "x".repeat(RECORD_BYTES) },
    });
    if (kind !== "admitted") throw new Error(`An admission was ${kind}.`);
    idle.push(caller);
  };
}

export async function run(options) {
  if (!POSTGRES_BIN || process.platform !== "linux")
    throw new Error("it needs Linux, with PostgreSQL installed.");
  // Default settings, so fsync is on. No process ends in a round and takes its CPU time along.
  const cluster = await Cluster.create("autovacuum=off", "max_connections=400");
  defer(() => cluster.remove());
  const env = { REMIT_DATABASE_URL: cluster.url, REMIT_MASTER_KEY: randomBytes(32).toString("base64") };
  const node = await startRemit(stdioEcho(), { ...options, env });
  const observer = new pg.Client(cluster.url);
  await observer.connect();
  defer(() => observer.end());
  async function databaseUsage() {
    // Each commit of a group is one block of the journal.
    const commits = Number((await observer.query("SELECT max(seq) FROM journal")).rows[0].max);
    return { cpuMicros: cpuMicrosOf(cluster), commits };
  }
  const withDatabase = (server) => ({
    ...server,
    usage: async () => ({ ...(await server.usage()), database: await databaseUsage() }),
  });
  const remit = withDatabase(node);
  const calls = [remitCase("remit read", remit, "echo_read"), remitCase("remit write", remit, "echo_write")];
  const database = ["databaseMicros", "commitMicros", "perCommit"];

  report({
    title: `PostgreSQL: ${options.callers} callers, a stdio server behind`,
    results: await compare(
      [...calls, ...(await startContenders(stdioEcho(), options, ["mcp-proxy"]))],
      options,
    ),
    figures: ["perSecond", "cpuMicros", ...database],
    targets: calls.map(({ name }) => ({ figure: "perSecond", of: name, to: "mcp-proxy", atLeast: 1 })),
  });
  report({
    title: "PostgreSQL: one caller",
    results: await compare([...calls, stepCase(remit)], { ...options, callers: 1 }),
    figures: ["p50", "p99", "cpuMicros", ...database],
    targets: [{ figure: "p50", of: "start a step", to: "remit read", atMost: 5 }],
  });

  const stores = [];
  for (const nodes of [10, 100]) {
    while (stores.length < nodes) {
      const store = await openPostgresStore(cluster.url);
      defer(() => store.close());
      stores.push(store);
    }
    const cases = ["user", "budget"].map((per) => ({
      name: `a window per ${per}`,
      server: withDatabase(thisProcess),
      prepare: () => admissionsOn(stores, node, per),
    }));
    report({
      title: `PostgreSQL: the stores of ${nodes} nodes alone, with ${CALLERS_A_NODE} callers each`,
      results: await compare(cases, { ...options, callers: nodes * CALLERS_A_NODE }),
      figures: ["perSecond", "p50", "p99", ...database],
      targets: [],
    });
  }
}
