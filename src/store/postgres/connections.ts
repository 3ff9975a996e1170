import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { messageOf } from "../../model/text.ts";
import { queueOverflow } from "../queue.ts";
import { StoreError } from "../store.ts";

const CONNECT_MS = 2000;
/** Longer than the database's own wait for a lock, so that a connection is given up only when it is silent. */
const QUERY_MS = 5000;
const PROBE_PAUSE_MS = 200;
const DEFAULT_CONNECTIONS = 8;

/** Times and counts are all far below 2^53. Amounts are numeric, and stay text. */
export const TYPES = {
  getTypeParser: (oid: number, format?: "text" | "binary") =>
    oid === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(oid, format),
};

export type Client = Pick<pg.PoolClient, "query">;

/** PostgreSQL's text cannot hold NUL, which no stored name has either. */
export function storable(text: string): string {
  return text.replaceAll("\0", "\ufffd");
}

/** A pool in which every failure is a StoreError. It keeps no state in a session, so it works behind PgBouncer. */
export class Connections {
  #pool: pg.Pool;
  /** Set while the database is silent, so that only the first requests wait to find out. */
  #silence: StoreError | undefined;
  #isClosed = false;

  constructor(private readonly url: string) {
    this.#pool = newPool(url);
  }

  query<Row extends pg.QueryResultRow>(text: string, values: unknown[]): Promise<pg.QueryResult<Row>> {
    return this.#withPool((pool) => pool.query<Row>(text, values));
  }

  /** Sends several statements as one transaction in one round trip. Returns the rows of the last. */
  async script<Row>(...statements: [string, string, ...string[]]): Promise<Row[]> {
    return lastRows(await this.query(statements.join("; "), []));
  }

  /** `opening` goes out with BEGIN, and `work` gets its rows. What `closing` returns goes out with COMMIT. */
  inTransaction<Result>(
    opening: string,
    work: (client: Client, opened: pg.QueryResultRow[]) => Promise<Result>,
    closing = (): string => "",
  ): Promise<Result> {
    return this.#withPool(async (pool) => {
      const client = await pool.connect();
      try {
        const opened = await client.query(`BEGIN ISOLATION LEVEL READ COMMITTED; ${opening}`);
        const result = await work(client, lastRows(opened));
        await client.query(`${closing()}; COMMIT`);
        client.release();
        return result;
      } catch (error) {
        // Closing the connection rolls back, also where it would no longer answer a ROLLBACK.
        client.release(true);
        throw error;
      }
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#pool.end();
  }

  async #withPool<Result>(use: (pool: pg.Pool) => Promise<Result>): Promise<Result> {
    if (this.#silence) throw this.#silence;
    const pool = this.#pool;
    const overflow = queueOverflow(pool.waitingCount);
    if (overflow) throw overflow;
    try {
      return await use(pool);
    } catch (error) {
      if (error instanceof StoreError) throw error;
      const cause = error instanceof AggregateError ? error.errors[0] : error;
      const failure = new StoreError(`The store failed: ${messageOf(cause)}.`, { cause });
      if (isSilence(cause) && pool === this.#pool && !this.#isClosed) void this.#awaitAnswer(failure);
      throw failure;
    }
  }

  /** With a new pool: after a failover, every old connection is as dead as the one that was silent. */
  async #awaitAnswer(silence: StoreError): Promise<void> {
    this.#silence = silence;
    void this.#pool.end();
    this.#pool = newPool(this.url);
    while (!this.#isClosed && !(await this.#pool.query("SELECT").catch(() => false)))
      await sleep(PROBE_PAUSE_MS, undefined, { ref: false });
    this.#silence = undefined;
  }
}

/** The database refused a value, or one past its limits, and has changed nothing. */
export function isAboutData(error: unknown): boolean {
  const { cause } = error as Error;
  return cause instanceof pg.DatabaseError && /^(?:22|54)/.test(cause.code ?? "");
}

/** `pg` gives its own time-outs no code. A wait for a free connection is none of these. */
function isSilence(error: unknown): boolean {
  return /^Query read timeout|due to connection timeout/.test(messageOf(error));
}

function lastRows<Row>(results: pg.QueryResult): Row[] {
  return [results].flat().at(-1)?.rows ?? [];
}

function newPool(url: string): pg.Pool {
  const pool = new pg.Pool({
    connectionString: url,
    application_name: "remit",
    max: Number(process.env.REMIT_DATABASE_CONNECTIONS) || DEFAULT_CONNECTIONS,
    connectionTimeoutMillis: CONNECT_MS,
    query_timeout: QUERY_MS,
    idleTimeoutMillis: 60_000,
    allowExitOnIdle: true,
    keepAlive: true,
    types: TYPES,
  });
  // A broken connection fails its next query, or leaves the pool.
  return pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
}
