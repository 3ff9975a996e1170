/** One statement in a read-only transaction that is rolled back, in one round trip. */
import type pg from "pg";
import { type Json, stringifyJson } from "../../model/json.ts";
import { CLOSING, type Encoded, encode, type Statement, send, setting } from "./messages.ts";
import { type Reader, readerOf } from "./values.ts";

export interface Bounds {
  /** They last as long as the transaction. */
  settings: { search_path: string } & Record<string, string>;
  rows: number;
  /** Of the rows, as JSON. */
  bytes: number;
  jsonDepth: number;
}

export type Table = { columns: string[]; rows: Json[][]; truncated: boolean };

/** Room for the protocol's own messages, and for rows that are already on their way when a cap is reached. */
const SLACK_BYTES = 256 * 1024;
const MOST_ROWS = 2 ** 31 - 1;

const ENDING = encode(CLOSING).bytes;

/** `pg` calls the `handle…` methods as the server answers. After an error, the transaction is still open. */
export class Transaction implements pg.Submittable {
  readonly result: Promise<Table>;
  /** The server was still sending, so the connection cannot be used again. */
  isAbandoned = false;
  readonly #table: Table = { columns: [], rows: [], truncated: false };
  #readers: Reader[] = [];
  /** How many statements the server has yet to answer before the caller's. */
  #ahead = 0;
  #bytes = 0;
  #stopCounting = (): void => {};
  #resolve!: (table: Table) => void;
  #reject!: (error: unknown) => void;

  constructor(
    private readonly opening: Encoded,
    private readonly statement: Statement,
    private readonly bounds: Bounds,
  ) {
    this.result = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  submit(connection: pg.Connection): void {
    const settings = Object.entries(this.bounds.settings).filter(([name]) => name !== "search_path");
    this.#ahead = this.opening.statements + Math.sign(settings.length);
    this.#countBytes(connection);
    connection.stream.cork();
    connection.stream.write(this.opening.bytes);
    if (settings.length > 0) send(connection, setting(settings));
    // One row more than the cap shows whether there are more.
    send(connection, this.statement, Math.min(this.bounds.rows + 1, MOST_ROWS));
    connection.stream.write(ENDING);
    connection.sync();
    connection.stream.uncork();
  }

  /** The driver holds a whole row before it hands it over, so a huge one has to be stopped at the socket. */
  #countBytes({ stream }: pg.Connection): void {
    // A value of one digit takes five bytes on the wire, and two in JSON.
    let left = this.bounds.bytes * 3 + SLACK_BYTES;
    const count = (chunk: Buffer): void => {
      left -= chunk.length;
      if (left >= 0 || this.isAbandoned) return;
      this.isAbandoned = true;
      this.#table.truncated = true;
      this.#resolve(this.#table);
      stream.destroy();
    };
    stream.on("data", count);
    this.#stopCounting = () => stream.off("data", count);
  }

  handleRowDescription({ fields }: { fields: pg.FieldDef[] }): void {
    this.#table.columns = fields.map(({ name }) => name);
    this.#readers = fields.map(({ dataTypeID }) => readerOf(dataTypeID));
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    const table = this.#table;
    if (this.#ahead !== 0 || table.truncated) return;
    const { rows, bytes, jsonDepth } = this.bounds;
    const row = this.#readers.map((read, index) => {
      const text = fields[index];
      return typeof text === "string" ? read(text, jsonDepth) : null;
    });
    this.#bytes += Buffer.byteLength(stringifyJson(row)) + 1;
    if (table.rows.length === rows || this.#bytes > bytes) table.truncated = true;
    else table.rows.push(row);
  }

  handleCommandComplete(): void {
    this.#ahead--;
  }

  handlePortalSuspended(): void {
    this.#ahead--;
  }

  handleEmptyQuery(): void {
    this.#ahead--;
  }

  /** What COPY sends is not a result. */
  handleCopyData(): void {}

  /** The server takes the next message, which is not data, for an error. */
  handleCopyInResponse(): void {}

  handleError(error: unknown): void {
    this.#stopCounting();
    this.#reject(error);
  }

  handleReadyForQuery(): void {
    this.#stopCounting();
    this.#resolve(this.#table);
  }
}
