import { closeSync, existsSync, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite, { type Statement } from "better-sqlite3";
import { LRUCache } from "lru-cache";
import { messageOf } from "../../model/text.ts";
import type { Parameter } from "../sql/engine.ts";
import { StoreError } from "../store.ts";
import { migrate, requireCurrentFormat } from "./migrations.ts";

const BUSY_TIMEOUT_MS = 3000;

/** One connection, with each statement prepared once. */
export class Database {
  readonly #statements = new LRUCache<string, Statement<Parameter[]>>({ max: 500 });

  private constructor(readonly connection: Sqlite.Database) {}

  static async open(path: string): Promise<Database> {
    // SQLite gives its other files the mode of this one.
    if (path !== ":memory:" && !existsSync(path)) closeSync(openSync(path, "a", 0o600));
    for (let attempt = 1; ; attempt++) {
      const connection = new Sqlite(path, { timeout: BUSY_TIMEOUT_MS });
      try {
        connection.pragma("journal_mode = WAL");
        connection.pragma("synchronous = NORMAL");
        connection.pragma("secure_delete = FAST");
        migrate(connection);
        return new Database(connection);
      } catch (error) {
        connection.close();
        // The switch to WAL does not wait for a lock, so processes that start together must retry.
        const busy = error instanceof Sqlite.SqliteError && error.code.startsWith("SQLITE_BUSY");
        if (!busy || attempt === 20)
          throw new StoreError(`The store ${path} cannot be opened: ${messageOf(error)}.`);
        await sleep(25);
      }
    }
  }

  static openToRead(path: string): Database {
    const connection = new Sqlite(path, { timeout: BUSY_TIMEOUT_MS, readonly: true });
    try {
      requireCurrentFormat(connection);
      return new Database(connection);
    } catch (error) {
      connection.close();
      throw new StoreError(`${path} cannot be read: ${messageOf(error)}.`);
    }
  }

  get<Row>(sql: string, ...parameters: Parameter[]): Row | undefined {
    return this.#use(sql, (statement) => statement.get(...parameters) as Row | undefined);
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#use(sql, (statement) => statement.all(...parameters) as Row[]);
  }

  run(sql: string, ...parameters: Parameter[]): Sqlite.RunResult {
    return this.#use(sql, (statement) => statement.run(...parameters));
  }

  #use<Result>(sql: string, execute: (statement: Statement<Parameter[]>) => Result): Result {
    try {
      let statement = this.#statements.get(sql);
      if (!statement) {
        statement = this.connection.prepare<Parameter[]>(sql);
        this.#statements.set(sql, statement);
      }
      return execute(statement);
    } catch (error) {
      throw new StoreError(`The store failed: ${messageOf(error)}.`, { cause: error });
    }
  }
}
