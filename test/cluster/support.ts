// Several nodes on one PostgreSQL store, and what can stand between them and it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { delimiter, join } from "node:path";
import { vi } from "vitest";
import { Fixture, onCleanup, Project, Puppet, Remit, tool } from "../support/index.ts";
import { freePort, psql, UNPRIVILEGED } from "../support/postgres.ts";

export const shop = new Fixture({
  tools: { get: tool(), secret: tool(), send: tool(), pay: tool(), rare: tool() },
});
export const puppet = new Puppet("new");

export function newProject(more = "") {
  return new Project(`
version: 1
name: cluster
labels: { private: { guards: writes } }
servers:
  shop:
    command: node
    args: ${shop.args}
    prefix: false
    tools:
      get: { effect: read }
      secret: { effect: read, labels: [private] }
      send: { effect: write }
      pay: { effect: irreversible, accepts: [private] }
      rare: { effect: write }
  puppet: { command: node, args: ${puppet.args}, asks: [elicitation], tools: { play: { effect: read } } }
roles: { staff: [shop.*, puppet.*] }
users: { ana: { roles: [staff] } }
budgets: { ample: { writes: { run: 10 } }, hourly: { writes: { hour: 2 } } }
agents:
  clerk:
    budget: ample
    start: look
    steps:
      look: { allow: { shop.get: {} }, next: [act] }
      act: { delegate: true, allow: { shop.*: {}, puppet.*: {} } }
  brief: { steps: { work: { ttl: 3s, allow: { shop.get: {} } } } }
  rationed: { budget: hourly, steps: { work: { allow: { shop.rare: {} } } } }
${more}`);
}

/** A node of `project` with its own state folder, and perhaps other variables. */
export function startNode(project: Project, variables: Record<string, string> = {}) {
  const env = { ...project.env, REMIT_STATE: `${project.state}-${++nodes}`, ...variables };
  return new Remit(Object.create(project, { env: { value: env } })).start();
}
let nodes = 0;

function withPort(url: string, port: number) {
  return Object.assign(new URL(url), { port }).href;
}

/** A TCP proxy on loopback in front of the tests' database. */
export class Link {
  url = "";
  /** `silent` takes bytes and passes none, for good on the connections that it has touched. */
  mode: "up" | "away" | "silent" = "up";
  /** The next request with this text is carried out, and its connection is cut in place of the answer. */
  loseAnswerTo: string | undefined;
  readonly #sockets = new Set<Socket>();
  readonly #silenced = new WeakSet<Socket>();

  static async to(url: string) {
    const link = new Link();
    const server = createServer((near) => link.#carry(near, Number(new URL(url).port)));
    await once(server.listen(0, "127.0.0.1"), "listening");
    link.url = withPort(url, server.address().port);
    onCleanup(() => {
      link.become("away");
      server.close();
    });
    return link;
  }

  become(mode: Link["mode"]) {
    this.mode = mode;
    for (const socket of this.#sockets) this.#afflict(socket);
  }

  #afflict(socket: Socket) {
    if (this.mode === "away") socket.destroy();
    if (this.mode === "silent") this.#silenced.add(socket);
  }

  #carry(near: Socket, port: number) {
    const far = connect(port, "127.0.0.1");
    let isLosing = false;
    this.#sockets.add(near);
    for (const [one, other] of [
      [near, far],
      [far, near],
    ])
      one
        .setNoDelay()
        .on("error", () => {})
        .on("close", () => other.destroy());
    near.on("close", () => this.#sockets.delete(near));
    near.on("data", (bytes) => {
      if (this.loseAnswerTo && bytes.includes(this.loseAnswerTo))
        [isLosing, this.loseAnswerTo] = [true, undefined];
      if (!this.#silenced.has(near)) far.write(bytes);
    });
    far.on("data", (bytes) => {
      if (isLosing) near.destroy();
      else if (!this.#silenced.has(near)) near.write(bytes);
    });
    this.#afflict(near);
  }
}

export const PGBOUNCER = [...process.env.PATH.split(delimiter), "/usr/sbin"]
  .map((folder) => join(folder, "pgbouncer"))
  .find((file) => existsSync(file));

/** A pooler in transaction mode, with fewer connections than its clients have, to a new database. Returns its URL. */
export async function startPgBouncer(folder: string) {
  const direct = process.env.TEST_POSTGRES_URL;
  const port = await freePort();
  const database = `pooled_${port}`;
  psql(direct, `CREATE DATABASE ${database}`);
  const file = join(folder, "pgbouncer.ini");
  writeFileSync(
    file,
    `[databases]
postgres = host=127.0.0.1 port=${new URL(direct).port} dbname=${database} user=remit
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_reset_query_always = 1
`,
  );
  const pooler = spawn(PGBOUNCER, [file], { ...UNPRIVILEGED, stdio: "ignore" });
  onCleanup(() => pooler.kill("SIGKILL"));
  const url = withPort(direct, port);
  await vi.waitFor(() => psql(url, "SELECT 1"), 20_000);
  return url;
}
