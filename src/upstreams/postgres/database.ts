/** The connections to one database, and the time-out and cancellation of what runs on them. */
import { connect } from "node:net";
import pg from "pg";
import { messageOf } from "../../model/text.ts";
import { describeDuration } from "../../model/time.ts";
import type { Cancellation } from "../caller.ts";
import { UpstreamFailure } from "../upstream.ts";
import { CLOSING, type Encoded, openingFor, type Statement } from "./messages.ts";
import { type Bounds, type Table, Transaction } from "./transaction.ts";

const CONNECTIONS = 8;
const CONNECT_MS = 10_000;
/** Lets the database's own time-out come first, which keeps the connection. */
const GRACE_MS = 1000;

/** The parts of `pg` for a CancelRequest, which its types leave out. */
type Backend = pg.PoolClient & Pick<pg.Client, "host" | "port"> & { processID: number; secretKey: number };
type Canceller = pg.Connection & { cancel(processId: number, secretKey: number): void };

export class Database {
  readonly #pool: pg.Pool;
  readonly #openings = new Map<string, Encoded>();
  readonly #busy = new Set<(why: string) => void>();

  constructor(
    url: string,
    private readonly timeoutMs: number,
    private readonly redact: (text: string) => string,
  ) {
    this.#pool = new pg.Pool({
      connectionString: url,
      application_name: "remit",
      max: CONNECTIONS,
      connectionTimeoutMillis: CONNECT_MS,
      idleTimeoutMillis: 60_000,
      keepAlive: true,
      allowExitOnIdle: true,
    });
    // A broken connection fails its statement, or leaves the pool.
    this.#pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  }

  /** Throws a DatabaseError for a statement that the database turns down, and otherwise an UpstreamFailure. */
  async read(statement: Statement, bounds: Bounds, cancellation?: Cancellation): Promise<Table> {
    const client = (await this.#pool.connect().catch((error) => {
      throw new UpstreamFailure("unsent", "cannot be reached", this.#describe(error));
    })) as Backend;
    if (cancellation?.cancelled) {
      client.release();
      throw new UpstreamFailure("unsent", "was not called: the caller cancelled");
    }
    const transaction = new Transaction(this.#openingOn(bounds.settings.search_path), statement, bounds);
    let stopped: UpstreamFailure | undefined;
    const stop = (why: string): void => {
      stopped ??= new UpstreamFailure("unknown", why);
      client.connection.stream.destroy();
    };
    const timer = setTimeout(
      () => stop(`did not answer within ${describeDuration(this.timeoutMs)}`),
      this.timeoutMs + GRACE_MS,
    );
    this.#busy.add(stop);
    if (cancellation) cancellation.onCancel = () => stop("had not answered when the caller cancelled");
    let isClean = false;
    try {
      const table = await client.query(transaction).result;
      isClean = !transaction.isAbandoned;
      return table;
    } catch (error) {
      isClean = error instanceof pg.DatabaseError && (await rollBack(client));
      if (isClean) throw error;
      throw stopped ?? new UpstreamFailure("unknown", "dropped the connection", this.#describe(error));
    } finally {
      clearTimeout(timer);
      this.#busy.delete(stop);
      if (cancellation) cancellation.onCancel = undefined;
      if (stopped || transaction.isAbandoned) cancel(client);
      client.release(!isClean || stopped !== undefined);
    }
  }

  close(): Promise<void> {
    for (const stop of this.#busy) stop("had not answered when Remit closed its connections");
    return this.#pool.ending ? Promise.resolve() : this.#pool.end();
  }

  #openingOn(searchPath: string): Encoded {
    const opening = this.#openings.get(searchPath) ?? openingFor(searchPath, this.timeoutMs);
    this.#openings.set(searchPath, opening);
    return opening;
  }

  #describe(error: unknown): string {
    return this.redact(messageOf(error instanceof AggregateError ? error.errors[0] : error));
  }
}

async function rollBack(client: pg.PoolClient): Promise<boolean> {
  try {
    for (const text of CLOSING) await client.query(text);
    return true;
  } catch {
    return false;
  }
}

/** The database goes on computing for a closed connection until it has something to send. */
function cancel({ host, port, processID, secretKey }: Backend): void {
  const socket = host.startsWith("/") ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, host);
  socket.on("error", () => {}).setTimeout(CONNECT_MS, () => socket.destroy());
  (new pg.Connection({ stream: () => socket }) as Canceller).cancel(processID, secretKey);
}
