import pg from "pg";
import type { JournalRecord } from "../../model/records.ts";
import { type CopyEnd, ROWS_AT_ONCE, type Row } from "../copy.ts";
import type { Parameter } from "../sql/engine.ts";
import { TYPES } from "./connections.ts";
import { statement } from "./engine.ts";
import { storedTerms } from "./terms.ts";

const CONNECT_MS = 10_000;

export const DERIVED_TABLES = ["remit_format", "chains", "signed_heads"];

/** Not from the pool, whose time limit on a query is made for calls. */
export class PostgresCopyEnd implements CopyEnd {
  readonly #filled: string[];

  private constructor(
    private readonly client: pg.Client,
    fills: string[],
  ) {
    this.#filled = fills;
  }

  /** With tables that it `fills`, it has them to itself. Without, it sees one snapshot and holds up nobody. */
  static async open(url: string, fills: string[] = []): Promise<PostgresCopyEnd> {
    const client = new pg.Client({
      connectionString: url,
      connectionTimeoutMillis: CONNECT_MS,
      keepAlive: true,
      types: TYPES,
    });
    // A broken connection fails its next query.
    await client.on("error", () => {}).connect();
    const begin = fills.length
      ? `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; LOCK ${fills} IN EXCLUSIVE MODE`
      : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
    await client.query(begin).catch(async (error: unknown) => {
      await client.end();
      throw error;
    });
    return new PostgresCopyEnd(client, fills);
  }

  async get<Result>(sql: string, ...parameters: Parameter[]): Promise<Result | undefined> {
    return (await this.all<Result>(sql, ...parameters))[0];
  }

  async all<Result>(sql: string, ...parameters: Parameter[]): Promise<Result[]> {
    return (await this.client.query(...statement(sql, parameters))).rows;
  }

  async run(sql: string, ...parameters: Parameter[]): Promise<number> {
    return (await this.client.query(...statement(sql, parameters))).rowCount ?? 0;
  }

  async *rows(table: string): AsyncIterable<Row[]> {
    await this.run(`DECLARE copied NO SCROLL CURSOR FOR SELECT * FROM ${table}`);
    for (;;) {
      const rows = await this.all<Row>(`FETCH ${ROWS_AT_ONCE} FROM copied`);
      if (rows.length === 0) break;
      yield rows;
    }
    await this.run("CLOSE copied");
  }

  terms(records: JournalRecord[]): Parameter {
    // The driver writes an array as PostgreSQL's own.
    return storedTerms(records) as unknown as Parameter;
  }

  async derive(): Promise<void> {
    await this.run(
      "INSERT INTO chains (chain, length, hash) SELECT DISTINCT ON (chain) chain, length, hash FROM journal ORDER BY chain, seq DESC",
    );
    for (const table of this.#filled) {
      const numbered = "SELECT attname FROM pg_attribute WHERE attrelid = ?::regclass AND attidentity <> ''";
      for (const { attname } of await this.all<{ attname: string }>(numbered, table))
        await this.run(
          `SELECT setval(pg_get_serial_sequence(?, ?), max(${attname})) FROM ${table}`,
          table,
          attname,
        );
      await this.run(`ANALYZE ${table}`);
    }
  }

  async commit(): Promise<void> {
    await this.run("COMMIT");
  }

  close(): Promise<void> {
    return this.client.end();
  }
}
