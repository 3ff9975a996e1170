// A PostgreSQL cluster of the tests' own, on loopback, in a temporary folder.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";

const DEBIAN = "/usr/lib/postgresql";

/** The folder with PostgreSQL's programs, if it is installed. */
export const POSTGRES_BIN = [
  ...(process.env.PATH ?? "").split(delimiter),
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : []),
].findLast((folder) => existsSync(join(folder, "initdb")));

/** PostgreSQL refuses to run as root. */
export const UNPRIVILEGED = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export class Cluster {
  readonly folder = mkdtempSync(join(tmpdir(), "remit-postgres-"));
  readonly data = join(this.folder, "data");

  private constructor(readonly port: number) {}

  /** `settings` are lines such as `fsync=off`. */
  static async create(...settings: string[]) {
    const cluster = new Cluster(await freePort());
    chmodSync(cluster.folder, 0o777);
    const options = [
      `port=${cluster.port}`,
      "listen_addresses=127.0.0.1",
      "unix_socket_directories=",
      ...settings,
    ];
    cluster.#run(
      "initdb",
      "-D",
      cluster.data,
      "-U",
      "remit",
      "-A",
      "trust",
      "-E",
      "UTF8",
      "--no-locale",
      "--no-sync",
    );
    cluster.#options = options.map((setting) => `-c ${setting}`).join(" ");
    cluster.start();
    return cluster;
  }

  #options = "";

  get url() {
    return `postgres://remit@127.0.0.1:${this.port}/postgres`;
  }

  start() {
    this.#run("pg_ctl", "start", "-w", "-D", this.data, "-l", join(this.folder, "log"), "-o", this.#options);
  }

  /** `immediate` is a crash: the next start recovers from the log. */
  stop(mode = "immediate") {
    this.#run("pg_ctl", "stop", "-w", "-D", this.data, "-m", mode);
  }

  remove() {
    if (existsSync(join(this.data, "postmaster.pid"))) this.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }

  #run(program: string, ...args: string[]) {
    execFileSync(join(POSTGRES_BIN, program), args, { ...UNPRIVILEGED, cwd: this.folder, stdio: "pipe" });
  }
}

export function psql(url: string, sql: string) {
  return execFileSync(join(POSTGRES_BIN, "psql"), ["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, url], {
    encoding: "utf8",
    stdio: "pipe",
  }).trim();
}

/** Whether this test file is being run against PostgreSQL, as its second pass. */
export const ON_POSTGRES = process.env.TEST_STORE === "postgres";

/** The variables that give a deployment a store of its own. The same `owner` gets the same store. */
export function storeVariables(owner: string): Record<string, string> {
  if (!ON_POSTGRES) return {};
  const digest = createHash("sha256").update(owner).digest();
  const schema = `s${digest.toString("hex", 0, 8)}`;
  psql(process.env.TEST_POSTGRES_URL, `CREATE SCHEMA IF NOT EXISTS ${schema}`);
  return {
    REMIT_DATABASE_URL: `${process.env.TEST_POSTGRES_URL}?options=-csearch_path%3D${schema}`,
    REMIT_MASTER_KEY: digest.toString("base64"),
  };
}
