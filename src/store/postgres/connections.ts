import pg from "pg";
import { messageOf } from "../../model/text.ts";
import { StoreError } from "../store.ts";

const CONNECT_MS = 2000;
/** Longer than the database's own wait for a lock, so that a connection is given up only when it is silent. */
const QUERY_MS = 5000;
const DEFAULT_CONNECTIONS = 8;

export type Client = Pick<pg.PoolClient, "query">;

/** A pool in which every failure is a StoreError. It keeps no state in a session, so it works behind PgBouncer. */
export class Connections {
  readonly #pool: pg.Pool;

  constructor(url: string) {
    this.#pool = new pg.Pool({
      connectionString: url,
      application_name: "remit",
      max: Number(process.env.REMIT_DATABASE_CONNECTIONS) || DEFAULT_CONNECTIONS,
      connectionTimeoutMillis: CONNECT_MS,
      query_timeout: QUERY_MS,
      idleTimeoutMillis: 60_000,
      keepAlive: true,
      // Times and counts, all far below 2^53. Amounts are numeric, and stay text.
      types: {
        getTypeParser: (oid: number, format?: "text" | "binary") =>
          oid === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(oid, format),
      },
    });
    // A broken connection fails its next query, or leaves the pool.
    this.#pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  }

  query<Row extends pg.QueryResultRow>(text: string, values: unknown[]): Promise<pg.QueryResult<Row>> {
    return this.#pool.query<Row>(text, values).catch(failed);
  }

  /** `opening` goes out with BEGIN, and `work` gets its rows. */
  async inTransaction<Result>(
    opening: string,
    work: (client: Client, opened: pg.QueryResultRow[]) => Promise<Result>,
  ): Promise<Result> {
    const client = await this.#pool.connect().catch(failed);
    try {
      const [, opened] = (await client.query(
        `BEGIN ISOLATION LEVEL READ COMMITTED; ${opening}`,
      )) as unknown as pg.QueryResult[];
      const result = await work(client, opened?.rows ?? []);
      await client.query("COMMIT");
      client.release();
      return result;
    } catch (error) {
      // Closing the connection rolls back, also where it would no longer answer a ROLLBACK.
      client.release(true);
      return failed(error);
    }
  }

  close(): Promise<void> {
    return this.#pool.end();
  }
}

function failed(error: unknown): never {
  const cause = error instanceof AggregateError ? error.errors[0] : error;
  throw error instanceof StoreError
    ? error
    : new StoreError(`The store failed: ${messageOf(cause)}.`, { cause });
}
