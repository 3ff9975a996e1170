import type { Launch } from "../../config/launch.ts";
import { type Channel, type Definitions, type Holder, type Upstream, UpstreamFailure } from "../upstream.ts";
import { Connection } from "./connection.ts";
import { type Connector, connectorFor } from "./connector.ts";
import type { Pool } from "./pool.ts";
import { STOPPED } from "./rpc.ts";
import type { Environment } from "./transport.ts";

/** The key of a connection that has served no one, and so can go to the first who asks. */
const UNCLAIMED = "";
const FIRST_BACK_OFF_MS = 250;
const LONGEST_BACK_OFF_MS = 30_000;
/** A connection that lasts this long was no part of a crash loop. */
const STABLE_MS = 10_000;

/** One MCP server: its connections, started when first needed and kept apart as `isolation` says. */
export class McpServer implements Upstream {
  lastSeen: Definitions | undefined;
  readonly #connections = new Map<string, Connection>();
  #failures = 0;
  #connector: Promise<Connector> | undefined;
  #lastFailure: UpstreamFailure | undefined;
  #retryAt = 0;

  constructor(
    private readonly launch: Launch,
    private readonly pool: Pool,
    private readonly environment: Environment,
    private readonly onListed: () => void,
  ) {}

  held(holder: Holder): Channel | undefined {
    const connection = this.#connections.get(this.#keyOf(holder));
    if (!connection?.ready) return undefined;
    connection.users++;
    return connection;
  }

  async open(holder?: Holder): Promise<Channel> {
    this.#connector ??= connectorFor(this.launch, this.environment);
    const connector = await this.#connector;
    const key = holder ? this.#keyOf(holder) : UNCLAIMED;
    const connection = this.#connections.get(key) ?? this.#claim() ?? this.#connect(connector);
    this.#connections.set(key, connection);
    connection.users++;
    try {
      if (!connection.ready) await connection.refresh();
    } catch (error) {
      connection.users--;
      throw error;
    }
    return connection;
  }

  #keyOf({ run, tenant, user }: Holder): string {
    const { isolation } = this.launch;
    return isolation === "shared" ? "shared" : isolation === "run" ? run : `${tenant ?? ""}\n${user}`;
  }

  #claim(): Connection | undefined {
    const connection = this.#connections.get(UNCLAIMED);
    this.#connections.delete(UNCLAIMED);
    return connection;
  }

  #connect(connector: Connector): Connection {
    const waitMs = this.#retryAt - Date.now();
    if (waitMs > 0 && this.#lastFailure) {
      throw new UpstreamFailure("unsent", this.#lastFailure.message, this.#lastFailure.detail, waitMs);
    }
    const startedAt = Date.now();
    const connection: Connection = this.pool.add(
      () =>
        new Connection(this.launch, connector, this.environment, {
          listed: (definitions) => {
            this.lastSeen = definitions;
            this.onListed();
          },
          closed: (failure) => {
            for (const [key, held] of this.#connections)
              if (held === connection) this.#connections.delete(key);
            this.pool.remove(connection);
            if (failure !== STOPPED) this.#backOff(failure, Date.now() - startedAt);
          },
        }),
    );
    return connection;
  }

  /** The first failure is retried at once; each further one in a row doubles the wait. */
  #backOff(failure: UpstreamFailure, livedMs: number): void {
    const inARow = livedMs < STABLE_MS && Date.now() - this.#retryAt < STABLE_MS + livedMs;
    this.#failures = inARow ? this.#failures + 1 : 0;
    this.#lastFailure = failure;
    this.#retryAt =
      Date.now() +
      (inARow ? Math.min(FIRST_BACK_OFF_MS * 2 ** (this.#failures - 1), LONGEST_BACK_OFF_MS) : 0);
    this.environment.log(failure.describe(this.launch.server));
  }
}
