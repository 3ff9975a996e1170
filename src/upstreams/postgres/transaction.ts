/** One statement in a read-only transaction that is rolled back, in one round trip. */
import type pg from "pg";
import { type Json, stringifyJson } from "../../model/json.ts";
import { type Reader, readerOf } from "./values.ts";

export interface Statement {
  text: string;
  values?: string[];
}

export interface Bounds {
  /** They last as long as the transaction. */
  settings: Record<string, string>;
  rows: number;
  /** Of the rows, as JSON. */
  bytes: number;
  jsonDepth: number;
}

export type Table = { columns: string[]; rows: Json[][]; truncated: boolean };

/** Room for the protocol's own messages, and for rows that are already on their way when a cap is reached. */
const SLACK_BYTES = 256 * 1024;
const MOST_ROWS = 2 ** 31 - 1;

/** A transaction that has run UNLISTEN cannot be kept past its session by PREPARE TRANSACTION. */
const OPENING = ["BEGIN READ ONLY", "UNLISTEN *"];
/** A rollback alone would leave advisory locks and prepared statements to the next caller. */
export const CLOSING = ["ROLLBACK", "DISCARD ALL"];

/** Where the caller's statement comes: after the opening and the settings. */
const OWN_TURN = OPENING.length + 1;

/** `pg` calls the `handle…` methods as the server answers. After an error, the transaction is still open. */
export class Transaction implements pg.Submittable {
  readonly result: Promise<Table>;
  /** The server was still sending, so the connection cannot be used again. */
  isAbandoned = false;
  readonly #table: Table = { columns: [], rows: [], truncated: false };
  #readers: Reader[] = [];
  #turn = 0;
  #bytes = 0;
  #stopCounting = (): void => {};
  #resolve!: (table: Table) => void;
  #reject!: (error: unknown) => void;

  constructor(
    private readonly statement: Statement,
    private readonly bounds: Bounds,
  ) {
    this.result = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  submit(connection: pg.Connection): void {
    const send = ({ text, values }: Statement, rows?: number): void => {
      connection.parse({ name: "", text, types: [] }, true);
      connection.bind({ values }, true);
      if (rows) connection.describe({ type: "P" }, true);
      connection.execute({ rows: String(rows ?? 0) }, true);
    };
    this.#countBytes(connection);
    connection.stream.cork();
    for (const text of OPENING) send({ text });
    send(setting(this.bounds.settings));
    // One row more than the cap shows whether there are more.
    send(this.statement, Math.min(this.bounds.rows + 1, MOST_ROWS));
    for (const text of CLOSING) send({ text });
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
    if (this.#turn !== OWN_TURN || table.truncated) return;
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
    this.#turn++;
  }

  handlePortalSuspended(): void {
    this.#turn++;
  }

  handleEmptyQuery(): void {
    this.#turn++;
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

function setting(settings: Record<string, string>): Statement {
  const entries = Object.entries(settings);
  const calls = entries.map((_, index) => `pg_catalog.set_config($${2 * index + 1},$${2 * index + 2},true)`);
  return { text: `SELECT ${calls.join()}`, values: entries.flat() };
}
