/**
 * Backup, recovery and the move to PostgreSQL are one operation: every row of one snapshot goes into an empty store,
 * in one transaction. A backup is a closed SQLite store, so one end of a copy is always SQLite, and its tables are
 * the list of what is carried.
 */
import type { JournalRecord } from "../model/records.ts";
import type { Parameter, Transaction } from "./sql/engine.ts";
import { StoreError } from "./store.ts";

export type Row = Record<string, Parameter>;

/** A store within one transaction, on a connection of its own. */
export interface CopyEnd extends Pick<Transaction, "all" | "get" | "run"> {
  /** A few at a time. */
  rows(table: string): AsyncIterable<Row[]>;
  /** How this engine stores what a block is found by. */
  terms(records: JournalRecord[]): Parameter;
  /** Rebuilds what the engine derives from the rows that it was given. */
  derive(): Promise<void>;
  commit(): Promise<void>;
  /** Undoes whatever is not committed. */
  close(): Promise<void>;
}

/** Returns the number of rows in each table. */
export async function copyTables(
  tables: string[],
  source: CopyEnd,
  target: CopyEnd,
): Promise<Record<string, number>> {
  for (const table of tables) {
    if (await target.get(`SELECT 1 FROM ${table} LIMIT 1`))
      throw new StoreError(`The target store is not empty: it has rows in ${table}. Nothing was changed.`);
  }
  const counts: Record<string, number> = {};
  for (const table of tables) {
    let count = 0;
    for await (const rows of source.rows(table)) {
      if (table === "journal")
        for (const row of rows) row.terms = target.terms(readableRecords(row.records as string));
      await insert(target, table, rows);
      count += rows.length;
    }
    counts[table] = count;
  }
  await target.derive();
  return counts;
}

export const ROWS_AT_ONCE = 200;

function insert(target: CopyEnd, table: string, rows: Row[]): Promise<number> {
  const columns = Object.keys(rows[0] as Row);
  // A backup file may come from anywhere, and these names go into a statement.
  if (!columns.every((column) => /^\w+$/.test(column)))
    throw new StoreError(`The table ${table} is not Remit's.`);
  const tuple = `(${columns.map(() => "?")})`;
  return target.run(
    `INSERT INTO ${table} (${columns}) VALUES ${rows.map(() => tuple)}`,
    ...rows.flatMap(Object.values),
  );
}

/** A damaged block is carried as it is: it is evidence, and `audit verify` names it. */
function readableRecords(lines: string): JournalRecord[] {
  try {
    return lines.split("\n").map((line) => ({ ...JSON.parse(line) }));
  } catch {
    return [];
  }
}
