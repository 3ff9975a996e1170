// A PostgreSQL cluster of the tests' own, on loopback, in a temporary folder.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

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
  folder = mkdtempSync(join(tmpdir(), "remit-postgres-"));
  data = join(this.folder, "data");

  constructor(port) {
    this.port = port;
  }

  /** `settings` are lines such as `fsync=off`. */
  static async create(...settings) {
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
    this.#run(...this.#starting());
  }

  /** `immediate` is a crash: the next start recovers from the log. */
  stop(mode = "immediate") {
    this.#run(...this.#stopping(mode));
  }

  /** Crashes, and starts again once `whileAway` is done. This process goes on working all the while. */
  async crash(whileAway) {
    await promisify(execFile)(...this.#command(...this.#stopping("immediate")));
    await whileAway();
    await promisify(execFile)(...this.#command(...this.#starting()));
  }

  remove() {
    if (existsSync(join(this.data, "postmaster.pid"))) this.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }

  #starting() {
    return ["pg_ctl", "start", "-w", "-D", this.data, "-l", join(this.folder, "log"), "-o", this.#options];
  }

  #stopping(mode) {
    return ["pg_ctl", "stop", "-w", "-D", this.data, "-m", mode];
  }

  #command(program, ...args) {
    return [join(POSTGRES_BIN, program), args, { ...UNPRIVILEGED, cwd: this.folder, stdio: "pipe" }];
  }

  #run(...command) {
    execFileSync(...this.#command(...command));
  }
}
