import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { Cluster, POSTGRES_BIN } from "../../test/support/cluster.mjs";
import { startContenders } from "../contenders/index.mjs";
import { remitCase, startRemit } from "../contenders/remit.mjs";
import { stdioEcho } from "../contenders/upstreams.mjs";
import { defer } from "../harness/cleanup.mjs";
import { report } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";
import { stepCase } from "./step.mjs";

/** The CPU time of all the cluster's processes that are alive. Only Linux tells it. */
function cpuMicrosOf(cluster) {
  const [postmaster] = readFileSync(join(cluster.data, "postmaster.pid"), "utf8").split("\n");
  const children = readFileSync(`/proc/${postmaster}/task/${postmaster}/children`, "utf8").trim().split(" ");
  return children.reduce(
    (sum, pid) => sum + parseInt(readFileSync(`/proc/${pid}/schedstat`, "utf8"), 10) / 1000,
    0,
  );
}

export async function run(options) {
  if (!POSTGRES_BIN || process.platform !== "linux")
    throw new Error("it needs Linux, with PostgreSQL installed.");
  // Default settings, so fsync is on. No process ends in a round and takes its CPU time along.
  const cluster = await Cluster.create("autovacuum=off");
  defer(() => cluster.remove());
  const env = { REMIT_DATABASE_URL: cluster.url, REMIT_MASTER_KEY: randomBytes(32).toString("base64") };
  const node = await startRemit(stdioEcho(), { ...options, env });
  const observer = new pg.Client(cluster.url);
  await observer.connect();
  defer(() => observer.end());
  async function usage() {
    // Each commit of a group is one block of the journal.
    const commits = Number((await observer.query("SELECT max(seq) FROM journal")).rows[0].max);
    return { ...(await node.usage()), database: { cpuMicros: cpuMicrosOf(cluster), commits } };
  }
  const remit = { ...node, usage };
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
}
