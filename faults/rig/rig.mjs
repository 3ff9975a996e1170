// Three nodes, their store and their upstream, in temporary folders and on loopback.
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { stringify } from "yaml";
import { defer } from "../../bench/harness/cleanup.mjs";
import { Cluster } from "../../test/support/cluster.mjs";
import { buildWithout } from "../safeguards.mjs";
import { AGENT, remitConfig } from "./config.mjs";
import { Node } from "./node.mjs";
import { startProxy } from "./proxy.mjs";
import { startUpstream } from "./upstream.mjs";

async function startPostgres() {
  // With a lazy log writer, a crash loses whatever Remit did not ask to have synced.
  const cluster = await Cluster.create("wal_writer_delay=10s");
  defer(() => cluster.remove());
  const proxy = await startProxy(cluster.port);
  const variables = {
    REMIT_DATABASE_URL: cluster.url.replace(`:${cluster.port}/`, `:${proxy.port}/`),
    REMIT_MASTER_KEY: randomBytes(32).toString("base64"),
  };
  return { cluster, proxy, variables };
}

export async function startRig(store, without) {
  const folder = mkdtempSync(join(tmpdir(), "remit-faults-"));
  const state = mkdtempSync(join(tmpdir(), "remit-faults-state-"));
  for (const path of [folder, state]) defer(() => rmSync(path, { recursive: true, force: true }));
  const cli = buildWithout(without, store, join(folder, "program"));
  const upstream = await startUpstream();
  const config = join(folder, "remit.yaml");
  writeFileSync(config, stringify(remitConfig(upstream.url), { aliasDuplicateObjects: false }));
  const { cluster, proxy, variables } = store === "postgres" ? await startPostgres() : {};

  // Nothing is inherited, so that no variable can point the nodes at a real deployment.
  const env = { PATH: process.env.PATH, HOME: folder, REMIT_STATE: state, ...variables };
  const command = (...args) => [cli, ...args, "--json", "--config", config];
  /** Resolves to what it printed. Exit status 1 is a finding, which the output describes. */
  async function remit(...args) {
    const ended = await promisify(execFile)(process.execPath, command(...args), {
      env,
      maxBuffer: Infinity,
    }).catch((error) => (error.code === 1 && error.stdout ? error : Promise.reject(error)));
    return ended.stdout;
  }
  const credential = async (...args) => JSON.parse(await remit("token", "--ttl", "24h", ...args)).token;

  const nodes = ["a", "b", "c"].map((name) => new Node(`node ${name}`, command("serve", "--port", "0"), env));
  defer(() => Promise.all(nodes.map((node) => node.kill())));
  await Promise.all(nodes.map((node) => node.start()));
  const [agent, operator] = await Promise.all([credential("--agent", AGENT), credential("--operator")]);
  return { nodes, upstream, cluster, proxy, state, remit, credentials: { agent, operator } };
}
