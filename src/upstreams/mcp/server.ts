import type { Launch } from "../../config/launch.ts";
import type { Caller } from "../caller.ts";
import { Identities, type Identity } from "../credentials/identities.ts";
import { type Channel, type Definitions, type Holder, type Upstream, UpstreamFailure } from "../upstream.ts";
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
  /** In which `connection` was opened. */
  identity?: Identity;
  loginId?: string;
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
  #identities: Identities;
  /** Set once the server has shown that it speaks only one kind. */
  #onlyStateless: boolean | undefined;

  constructor(
    private launch: Launch,
    private readonly pool: Pool,
    private readonly environment: Environment,
    private readonly events: ServerEvents,
  ) {
    this.#identities = new Identities(launch, environment);
  }

  held(holder: Holder, caller: Caller): Channel | undefined {
    const slot = this.#slots.get(this.#keyOf(holder, this.#onlyStateless ?? caller.stateless));
    const connection = slot?.connection;
    const bearer = slot?.identity?.bearer;
    if (!connection?.ready || (bearer && !(bearer.isCurrent && bearer.loginId === slot?.loginId)))
      return undefined;
    connection.hold(caller);
    return connection;
  }

  async open(holder?: Holder, caller?: Caller): Promise<Channel> {
    const { launch } = this;
    const stateless = this.#onlyStateless ?? caller?.stateless ?? false;
    const key = this.#keyOf(holder, stateless);
    const identity = this.#slots.get(key)?.identity ?? this.#identities.of(holder);
    // Here, and not when the call is sent, so that a call without a credential is never admitted.
    if (identity.bearer?.isCurrent === false) await identity.bearer.update();
    const connector = await connectorFor(launch, this.environment, identity.bearer);
    if (launch !== this.launch) return this.open(holder, caller);
    const slot = this.#slots.get(key) ?? this.#claim(stateless) ?? { subscriptions: new Subscriptions() };
    if (slot.loginId !== identity.bearer?.loginId) vacate(slot);
    slot.connection ??= this.#connect(connector, identity, slot, stateless);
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

  /** Takes changed secrets into use. Calls under way end on their old connections. */
  relaunch(launch: Launch): void {
    if (JSON.stringify(launch.target) === JSON.stringify(this.launch.target)) return;
    this.launch = launch;
    this.#identities = new Identities(launch, this.environment);
    for (const slot of this.#slots.values()) vacate(slot);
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
          : `${holder.tenant?.length}:${holder.tenant}${holder.user}`;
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

  #connect(connector: Connector, identity: Identity, slot: Slot, preferStateless: boolean): Connection {
    const { launch, environment, events } = this;
    identity.backOff.check();
    slot.identity = identity;
    slot.loginId = identity.bearer?.loginId;
    const startedAt = Date.now();
    const connection: Connection = this.pool.add(
      () =>
        new Connection(
          { launch, connector, environment, preferStateless, subscriptions: slot.subscriptions },
          {
            changed: events.changed,
            listed: (definitions) => {
              // A tool that one user is not offered stays listed for the others.
              this.lastSeen = this.#identities.arePersonal
                ? new Map([...(this.lastSeen ?? []), ...definitions])
                : definitions;
              events.listed();
            },
            closed: (failure) => {
              if (slot.connection === connection) slot.connection = undefined;
              for (const [key, held] of this.#slots)
                if (held === slot && !slot.connection && slot.subscriptions.uris.length === 0)
                  this.#slots.delete(key);
              this.pool.remove(connection);
              if (failure === STOPPED) return;
              identity.backOff.fail(failure, Date.now() - startedAt);
              environment.log(failure.describe(launch.server));
            },
          },
        ),
    );
    return connection;
  }
}

function vacate(slot: Slot): void {
  const { connection } = slot;
  slot.connection = undefined;
  slot.identity = undefined;
  connection?.retire();
}
