import type { Standing } from "../../model/grant.ts";
import { newId } from "../../model/ids.ts";
import { emptyHead, type JournalRecord } from "../../model/records.ts";
import { queueOverflow } from "../queue.ts";
import { appendBlock, appendToRoot } from "./blocks.ts";
import type { Database } from "./database.ts";
import type { DiskSync } from "./disk-sync.ts";
import { Ledger } from "./ledger.ts";

/** What the operations of one commit share. */
export interface Group {
  readonly nowMs: number;
  readonly records: JournalRecord[];
  readonly ledger: Ledger;
  /** Grants already read. */
  readonly standings: Map<string, Standing>;
  /** By holder. */
  readonly labels: Map<string, string[]>;
}

interface Waiting {
  operation(group: Group): unknown;
  durable: boolean;
  result: unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const LAZY_COMMIT_MS = 20;
const MOST_LAZY_RECORDS = 100_000;

/** Commits, as one transaction, all the operations that arrive in one turn of the event loop. */
export class Commits {
  readonly #chain = newId("chn");
  #head = emptyHead(this.#chain);
  #waiting: Waiting[] = [];
  #lazyRecords: JournalRecord[] = [];
  #lazyTimer: NodeJS.Timeout | undefined;
  #immediate: NodeJS.Immediate | undefined;
  #syncs = 0;

  constructor(
    private readonly database: Database,
    private readonly disk: DiskSync,
    private readonly now: () => number,
  ) {}

  /**
   * An operation may be asynchronous if it awaits only this database, which answers at once. A commit starts from
   * its own turn of the event loop, so nothing else runs until it is over.
   */
  run<Result>(operation: (group: Group) => Result | Promise<Result>, durable = true): Promise<Result> {
    return new Promise((resolve, reject) => {
      const overflow = queueOverflow(this.#waiting.length);
      if (overflow) return reject(overflow);
      this.#waiting.push({ operation, durable, result: undefined, resolve, reject });
      // What must reach the disk gathers while the disk is busy, and then shares one commit and one sync.
      if (!durable || this.#syncs === 0) this.#schedule();
    });
  }

  #schedule(): void {
    this.#immediate ??= setImmediate(() => {
      this.#immediate = undefined;
      void this.#flush();
    });
  }

  addSoon(record: JournalRecord): void {
    this.#lazyRecords.push(record);
    this.#lazyTimer ??= setTimeout(() => {
      this.#lazyTimer = undefined;
      this.#schedule();
    }, LAZY_COMMIT_MS);
  }

  /** Resolves when all that was added so far is committed. */
  async flushed(): Promise<void> {
    if (this.#waiting.length + this.#lazyRecords.length > 0) await this.run(() => {}, false);
  }

  async #flush(): Promise<void> {
    const operations = this.#waiting;
    if (operations.length === 0 && this.#lazyRecords.length === 0) return;
    this.#waiting = [];
    try {
      const group = this.#begin();
      for (const waiting of operations) {
        const result = waiting.operation(group);
        waiting.result = result instanceof Promise ? await result : result;
      }
      this.#commit(group);
      this.#lazyRecords = [];
    } catch (error) {
      this.#lazyRecords = this.#lazyRecords.slice(-MOST_LAZY_RECORDS);
      for (const waiting of operations) waiting.reject(error);
      if (this.database.connection.inTransaction) this.database.run("ROLLBACK");
      return;
    }
    const durable: Waiting[] = [];
    for (const waiting of operations) {
      if (waiting.durable) durable.push(waiting);
      else waiting.resolve(waiting.result);
    }
    if (durable.length > 0) await this.#finishOnDisk(durable);
  }

  #begin(): Group {
    this.database.run("BEGIN IMMEDIATE");
    const nowMs = this.now();
    return {
      nowMs,
      ledger: new Ledger(this.database, nowMs),
      records: [...this.#lazyRecords],
      standings: new Map(),
      labels: new Map(),
    };
  }

  #commit({ nowMs, ledger, records }: Group): void {
    const { database } = this;
    ledger.write();
    let head = this.#head;
    if (records.length > 0) {
      if (head.length === 0) appendToRoot(database, nowMs, { kind: "chain", chain: this.#chain });
      head = appendBlock(database, this.#chain, head, nowMs, records);
    }
    database.run("COMMIT");
    this.#head = head;
  }

  async #finishOnDisk(group: Waiting[]): Promise<void> {
    this.#syncs++;
    try {
      await this.disk.reached();
      for (const waiting of group) waiting.resolve(waiting.result);
    } catch (error) {
      for (const waiting of group) waiting.reject(error);
    }
    this.#syncs--;
    this.#schedule();
  }

  async close(): Promise<void> {
    clearTimeout(this.#lazyTimer);
    await this.flushed().catch(() => {});
    await this.disk.close();
  }
}
