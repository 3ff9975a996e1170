import { type JournalRecord, termsOf } from "../../model/records.ts";
import { type CopyEnd, ROWS_AT_ONCE, type Row } from "../copy.ts";
import type { Parameter } from "../sql/engine.ts";
import { indexAllSegments } from "./blocks.ts";
import { Database } from "./database.ts";

export const DERIVED_TABLES = ["journal_segments", "journal_index"];

export class SqliteCopyEnd implements CopyEnd {
  private constructor(private readonly database: Database) {}

  /** Without `writes`, it sees one snapshot and holds up nobody. With it, it holds off all other writers. */
  static async open(path: string, { writes }: { writes: boolean }): Promise<SqliteCopyEnd> {
    const database = writes ? await Database.open(path) : Database.openToRead(path);
    database.run("PRAGMA synchronous = FULL");
    database.run(writes ? "BEGIN IMMEDIATE" : "BEGIN");
    return new SqliteCopyEnd(database);
  }

  /** Every table that a copy carries. */
  tables(): string[] {
    return this.database
      .all<{ name: string }>(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'",
      )
      .map(({ name }) => name)
      .filter((name) => !DERIVED_TABLES.includes(name));
  }

  async get<Result>(sql: string, ...parameters: Parameter[]): Promise<Result | undefined> {
    return this.database.get(sql, ...parameters);
  }

  async all<Result>(sql: string, ...parameters: Parameter[]): Promise<Result[]> {
    return this.database.all(sql, ...parameters);
  }

  async run(sql: string, ...parameters: Parameter[]): Promise<number> {
    return this.database.run(sql, ...parameters).changes;
  }

  async *rows(table: string): AsyncIterable<Row[]> {
    let rows: Row[] = [];
    for (const row of this.database.connection.prepare<[], Row>(`SELECT * FROM ${table}`).iterate()) {
      if (rows.push(row) < ROWS_AT_ONCE) continue;
      yield rows;
      rows = [];
    }
    if (rows.length > 0) yield rows;
  }

  terms(records: JournalRecord[]): string {
    return JSON.stringify(termsOf(records));
  }

  async derive(): Promise<void> {
    indexAllSegments(this.database);
  }

  /** Refuses every write from the commit on, also those of processes that are already running. */
  closeForGood(why: string): void {
    const { database } = this;
    database.run("INSERT INTO settings VALUES ('closed', ?)", why);
    const { message } = database.get("SELECT quote(?) AS message", `it is closed: ${why}`) as {
      message: string;
    };
    for (const table of this.tables()) {
      for (const change of ["INSERT", "UPDATE", "DELETE"])
        database.run(
          `CREATE TRIGGER closed_${table}_${change} BEFORE ${change} ON ${table} BEGIN SELECT RAISE(ABORT, ${message}); END`,
        );
    }
  }

  async commit(): Promise<void> {
    this.database.run("COMMIT");
  }

  /** Leaves one file, which can be read from a read-only disk. */
  dropLog(): void {
    this.database.get("PRAGMA journal_mode = DELETE");
  }

  async close(): Promise<void> {
    this.database.connection.close();
  }
}
