import type { Launch } from "../config/launch.ts";
import type { Effect } from "../config/schema.ts";
import { own } from "../model/json.ts";
import type { CredentialSource } from "./credential.ts";
import { FunctionServer, type Functions } from "./function.ts";
import { HttpServer, isWebLaunch } from "./http/server.ts";
import { Pool } from "./mcp/pool.ts";
import { McpServer } from "./mcp/server.ts";
import type { Environment } from "./mcp/transport.ts";
import { ChangeSystem } from "./postgres/changes.ts";
import { PostgresServer } from "./postgres/server.ts";
import { type Definitions, type Holder, type Upstream, UpstreamFailure } from "./upstream.ts";

const SURVEYS_AT_ONCE = 8;

/** Every server of a deployment. */
export class Upstreams {
  /** By server, what is asked for a credential at each call. Most servers have no entry. */
  readonly credentials = new Map<string, CredentialSource[]>();
  /** Grows whenever a server's tools are read, so that what was derived from them can be redone. */
  generation = 0;
  /** Hears when a server announces that one of its lists has changed. */
  onListChanged: ((server: string, notification: string) => void) | undefined;
  readonly #servers = new Map<string, Upstream>();
  /** For servers with separate credentials for writes: the connections that have those. */
  readonly #writers = new Map<string, { server: Upstream; tools: string[] }>();
  readonly #pools: Pool[];
  readonly #surveysAtOnce: number;

  constructor(launches: Iterable<Launch>, environment: Environment, functions: Functions = {}) {
    const { upstream_processes, upstream_sessions, upstream_idle_seconds } = environment.limits;
    const idleMs = upstream_idle_seconds * 1000;
    const processes = new Pool(upstream_processes, "limits.upstream_processes", idleMs);
    const sessions = new Pool(upstream_sessions, "limits.upstream_sessions", idleMs);
    this.#pools = [processes, sessions];
    this.#surveysAtOnce = Math.min(SURVEYS_AT_ONCE, upstream_processes);
    for (const launch of launches) {
      const { server, target } = launch;
      if (target.kind === "functions") {
        this.#servers.set(
          server,
          new FunctionServer({ ...launch, target }, own(functions, server), environment),
        );
        continue;
      }
      if (target.kind === "postgres") {
        this.#servers.set(server, new PostgresServer({ ...launch, target }, environment));
        const changes = target.changes && new ChangeSystem(server, target.changes, launch.timeoutMs);
        if (changes) this.#writers.set(server, { server: changes, tools: [] });
        continue;
      }
      const pool = launch.target.kind === "command" ? processes : sessions;
      const serverFor = (side: Launch): Upstream =>
        isWebLaunch(side)
          ? new HttpServer(side, environment)
          : new McpServer(side, pool, environment, {
              listed: () => this.generation++,
              changed: (notification) => this.onListChanged?.(server, notification),
            });
      this.#servers.set(server, serverFor(launch));
      if (launch.writes)
        this.#writers.set(server, { server: serverFor(launch.writes.launch), tools: launch.writes.tools });
    }
  }

  /** The server, under the credentials for tools with this effect. */
  get(server: string, effect: Effect = "read"): Upstream {
    const writer = effect === "read" ? undefined : this.#writers.get(server);
    return writer?.server ?? (this.#servers.get(server) as Upstream);
  }

  relaunch(launch: Launch): void {
    this.#servers.get(launch.server)?.relaunch?.(launch);
    if (launch.writes) this.#writers.get(launch.server)?.server.relaunch?.(launch.writes.launch);
  }

  rootsChanged(session: object): void {
    for (const server of this.#servers.values()) server.rootsChanged?.(session);
    for (const { server } of this.#writers.values()) server.rootsChanged?.(session);
  }

  /** Each tool as it is offered to the credentials that call it. `person` is for those that are a user's own. */
  async definitionsOf(server: string, person?: Holder): Promise<Definitions> {
    const offeredFor = async (effect: Effect): Promise<Definitions> => {
      const channel = await this.get(server, effect).open(person);
      channel.release();
      return channel.definitions;
    };
    const forReads = await offeredFor("read");
    const tools = this.#writers.get(server)?.tools;
    if (!tools?.length) return forReads;
    return joined(forReads, await offeredFor("write"), tools);
  }

  /** As `definitionsOf`, from what the server last said. */
  lastSeenOf(server: string): Definitions | undefined {
    const forReads = this.get(server).lastSeen;
    const writer = this.#writers.get(server);
    if (!forReads || !writer?.tools.length) return forReads;
    return writer.server.lastSeen && joined(forReads, writer.server.lastSeen, writer.tools);
  }

  /** Asks every server for its tools. One that fails does not stop the rest. */
  async survey(person?: Holder): Promise<Map<string, Definitions | UpstreamFailure>> {
    const findings = new Map<string, Definitions | UpstreamFailure>();
    const queue = this.#servers.entries();
    const work = async (): Promise<void> => {
      for (const [name, server] of queue) {
        if (server instanceof FunctionServer && server.isAbsent) continue;
        try {
          findings.set(name, await this.definitionsOf(name, person));
        } catch (error) {
          if (!(error instanceof UpstreamFailure)) throw error;
          findings.set(name, error);
        }
      }
    };
    await Promise.all(Array.from({ length: this.#surveysAtOnce }, work));
    return findings;
  }

  async close(): Promise<void> {
    const writers = [...this.#writers.values()].map(({ server }) => server);
    await Promise.all([...this.#pools, ...this.#servers.values(), ...writers].map((part) => part.close?.()));
  }
}

function joined(forReads: Definitions, forWrites: Definitions, writeTools: string[]): Definitions {
  return new Map([
    ...[...forReads].filter(([name]) => !writeTools.includes(name)),
    ...[...forWrites].filter(([name]) => writeTools.includes(name)),
  ]);
}
