import type { Launch } from "../../config/launch.ts";
import type { Caller } from "../caller.ts";
import { type Channel, type Definitions, type Holder, type Upstream, UpstreamFailure } from "../upstream.ts";
import { BackOff } from "./back-off.ts";
import { Connection } from "./connection.ts";
import { type Connector, connectorFor } from "./connector.ts";
import type { Pool } from "./pool.ts";
import { STOPPED } from "./rpc.ts";
import { Subscriptions } from "./subscriptions.ts";
import type { Environment } from "./transport.ts";

/** The key of a connection that has served no one, and so can go to the first who asks. */
const UNCLAIMED = "";

/** Everyone who may share a process or session has one of these for each kind of revision. */
interface Slot {
  connection?: Connection;
  subscriptions: Subscriptions;
}

export interface ServerEvents {
  listed(): void;
  changed(notification: string): void;
}

/**
 * One MCP server: its connections, started when first needed and kept apart as `isolation` says. Where it speaks
 * both kinds of revision, each caller is served in its own, so that nothing needs translating.
 */
export class McpServer implements Upstream {
  lastSeen: Definitions | undefined;
  readonly #slots = new Map<string, Slot>();
  readonly #backOff = new BackOff();
  #connector: Promise<Connector> | undefined;
  /** Set once the server has shown that it speaks only one kind. */
  #onlyStateless: boolean | undefined;

  constructor(
    private readonly launch: Launch,
    private readonly pool: Pool,
    private readonly environment: Environment,
    private readonly events: ServerEvents,
  ) {}

  held(holder: Holder, caller: Caller): Channel | undefined {
    const connection = this.#slots.get(
      this.#keyOf(holder, this.#onlyStateless ?? caller.stateless),
    )?.connection;
    if (!connection?.ready) return undefined;
    connection.hold(caller);
    return connection;
  }

  async open(holder?: Holder, caller?: Caller): Promise<Channel> {
    this.#connector ??= connectorFor(this.launch, this.environment);
    const connector = await this.#connector;
    const stateless = this.#onlyStateless ?? caller?.stateless ?? false;
    const key = this.#keyOf(holder, stateless);
    const slot = this.#slots.get(key) ?? this.#claim(stateless) ?? { subscriptions: new Subscriptions() };
    slot.connection ??= this.#connect(connector, slot, stateless);
    this.#slots.set(key, slot);
    const { connection } = slot;
    connection.hold(caller);
    try {
      if (!connection.ready) await connection.refresh();
    } catch (error) {
      connection.release();
      // Some older servers exit on a first request that is not `initialize`.
      const exited = error instanceof UpstreamFailure && this.launch.target.kind === "command";
      if (stateless && this.#onlyStateless === undefined && exited)
        return this.#openAs(false, holder, caller);
      throw error;
    }
    if (connection.stateless === stateless) return connection;
    connection.release();
    this.#move(slot, key, this.#keyOf(holder, connection.stateless));
    return this.#openAs(connection.stateless, holder, caller);
  }

  rootsChanged(session: object): void {
    if (this.launch.asks.includes("roots"))
      for (const { connection } of this.#slots.values()) connection?.rootsChanged(session);
  }

  #openAs(stateless: boolean, holder: Holder | undefined, caller: Caller | undefined): Promise<Channel> {
    this.#onlyStateless = stateless;
    return this.open(holder, caller);
  }

  #keyOf(holder: Holder | undefined, stateless: boolean): string {
    if (!holder) return UNCLAIMED;
    const { isolation } = this.launch;
    const sharers =
      isolation === "shared"
        ? ""
        : isolation === "run"
          ? holder.run
          : `${holder.tenant ?? ""}\n${holder.user}`;
    return stateless ? `s${sharers}` : `h${sharers}`;
  }

  /** A server that asks for roots has already been told that nobody is there. */
  #claim(stateless: boolean): Slot | undefined {
    const slot = this.#slots.get(UNCLAIMED);
    if (stateless !== (this.#onlyStateless ?? false) || this.launch.asks.includes("roots")) return undefined;
    this.#slots.delete(UNCLAIMED);
    return slot;
  }

  #move(slot: Slot, from: string, to: string): void {
    if (from === to || this.#slots.get(from) !== slot) return;
    this.#slots.delete(from);
    if (this.#slots.has(to)) void slot.connection?.close();
    else this.#slots.set(to, slot);
  }

  #connect(connector: Connector, slot: Slot, preferStateless: boolean): Connection {
    const { launch, environment, events } = this;
    this.#backOff.check();
    const startedAt = Date.now();
    const connection: Connection = this.pool.add(
      () =>
        new Connection(
          { launch, connector, environment, preferStateless, subscriptions: slot.subscriptions },
          {
            changed: events.changed,
            listed: (definitions) => {
              this.lastSeen = definitions;
              events.listed();
            },
            closed: (failure) => {
              slot.connection = undefined;
              for (const [key, held] of this.#slots)
                if (held === slot && slot.subscriptions.uris.length === 0) this.#slots.delete(key);
              this.pool.remove(connection);
              if (failure === STOPPED) return;
              this.#backOff.fail(failure, Date.now() - startedAt);
              environment.log(failure.describe(launch.server));
            },
          },
        ),
    );
    return connection;
  }
}
