import type { Standing } from "../../model/grant.ts";
import type { Engine, Lock, Parameter, Ruling, Transaction } from "../sql/engine.ts";
import { readStanding } from "../sql/standing.ts";
import type { Admission } from "../store.ts";
import { admitIn } from "./admit.ts";
import type { Commits } from "./commits.ts";
import type { Database } from "./database.ts";
import { SqliteJournal } from "./journal.ts";

/** SQLite has one writer at a time, which is every lock at once. */
export class SqliteEngine implements Engine {
  readonly journal: SqliteJournal;
  readonly unlessLocked = "";

  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    readonly now: () => number,
  ) {
    this.journal = new SqliteJournal(this, database, commits);
  }

  readonly get = async <Row>(sql: string, ...parameters: Parameter[]): Promise<Row | undefined> =>
    this.database.get(sql, ...parameters);
  readonly all = async <Row>(sql: string, ...parameters: Parameter[]): Promise<Row[]> =>
    this.database.all(sql, ...parameters);

  standing(grant: string): Promise<Standing> {
    return readStanding(this, grant);
  }

  /** Upkeep that finds nothing to do writes nothing, which is cheaper than keeping turns. */
  async takeTurn(): Promise<boolean> {
    return true;
  }

  transact<Result>(
    _lock: Lock,
    operation: (transaction: Transaction) => Promise<Result>,
    durable = true,
  ): Promise<Result> {
    return this.commits.run(({ nowMs, records, ledger, standings, labels }) => {
      // It may change what the group's admissions have read.
      standings.clear();
      labels.clear();
      return operation({
        nowMs,
        records,
        get: this.get,
        all: this.all,
        run: async (sql, ...parameters) => this.database.run(sql, ...parameters).changes,
        release: async (charges, reservedAtMs) => ledger.release(charges, reservedAtMs),
      });
    }, durable);
  }

  admit(admission: Admission): Promise<Ruling> {
    return this.commits.run((group) => admitIn(this.database, group, admission), admission.durable);
  }

  async close(): Promise<void> {
    await this.commits.close();
    this.database.connection.close();
  }
}
