/** The protocol's messages for a transaction. Those that never change are encoded once. */
import { PassThrough } from "node:stream";
import pg from "pg";

export interface Statement {
  text: string;
  values?: string[];
}

/** A rollback alone would leave advisory locks and prepared statements to the next caller. */
export const CLOSING = ["ROLLBACK", "DISCARD ALL"];

/** With `rows`, the server describes the result, and stops after that many. */
export function send(connection: pg.Connection, { text, values }: Statement, rows?: number): void {
  connection.parse({ name: "", text, types: [] }, true);
  connection.bind({ values }, true);
  if (rows) connection.describe({ type: "P" }, true);
  connection.execute({ rows: String(rows ?? 0) }, true);
}

export interface Encoded {
  statements: number;
  bytes: Buffer;
}

export function encode(texts: string[]): Encoded {
  const stream = new PassThrough({ highWaterMark: 2 ** 30 });
  const connection = new pg.Connection({ stream: () => stream });
  for (const text of texts) send(connection, { text });
  return { statements: texts.length, bytes: stream.read() };
}

/** `searchPath` is a list of identifiers, quoted where need be. */
export function openingFor(searchPath: string, timeoutMs: number): Encoded {
  return encode([
    "BEGIN READ ONLY",
    // After this, PREPARE TRANSACTION cannot keep the transaction past its session.
    "UNLISTEN *",
    "SET LOCAL standard_conforming_strings = on",
    `SET LOCAL statement_timeout = ${timeoutMs}`,
    `SET LOCAL search_path = ${searchPath}`,
  ]);
}

/** Values go as parameters, and last as long as the transaction. */
export function setting(entries: [string, string][]): Statement {
  const calls = entries.map((_, index) => `pg_catalog.set_config($${2 * index + 1},$${2 * index + 2},true)`);
  return { text: `SELECT ${calls.join()}`, values: entries.flat() };
}
