import type { Standing } from "../../model/grant.ts";
import { newId } from "../../model/ids.ts";
import type { HeldLabel } from "../../model/labels.ts";
import { emptyHead, type JournalRecord } from "../../model/records.ts";
import { appendBlock, appendToRoot } from "./blocks.ts";
import type { Database } from "./database.ts";
import type { DiskSync } from "./disk-sync.ts";
import { Ledger } from "./ledger.ts";

/** What the operations of one commit share. */
export interface Transaction {
  readonly nowMs: number;
  readonly records: JournalRecord[];
  readonly ledger: Ledger;
  /** Grants already read. An operation that changes a grant clears it. */
  readonly standings: Map<string, Standing>;
  /** By holder. */
  readonly labels: Map<string, HeldLabel[]>;
}

interface Waiting {
  operation(transaction: Transaction): unknown;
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

  run<Result>(operation: (transaction: Transaction) => Result, durable = true): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ operation, durable, result: undefined, resolve, reject });
      // What must reach the disk gathers while the disk is busy, and then shares one commit and one sync.
      if (!durable || this.#syncs === 0) this.#schedule();
    });
  }

  #schedule(): void {
    this.#immediate ??= setImmediate(() => {
      this.#immediate = undefined;
      this.flush();
    });
  }

  addSoon(record: JournalRecord): void {
    this.#lazyRecords.push(record);
    this.#lazyTimer ??= setTimeout(() => {
      this.#lazyTimer = undefined;
      this.flush();
    }, LAZY_COMMIT_MS);
  }

  flush(): void {
    const group = this.#waiting;
    if (group.length === 0 && this.#lazyRecords.length === 0) return;
    this.#waiting = [];
    try {
      this.#commit(group);
      this.#lazyRecords = [];
    } catch (error) {
      this.#lazyRecords = this.#lazyRecords.slice(-MOST_LAZY_RECORDS);
      for (const waiting of group) waiting.reject(error);
      return;
    }
    const durable: Waiting[] = [];
    for (const waiting of group) {
      if (waiting.durable) durable.push(waiting);
      else waiting.resolve(waiting.result);
    }
    if (durable.length > 0) void this.#finishOnDisk(durable);
  }

  #commit(group: Waiting[]): void {
    const { database } = this;
    database.run("BEGIN IMMEDIATE");
    try {
      const nowMs = this.now();
      const ledger = new Ledger(database, nowMs);
      const transaction: Transaction = {
        nowMs,
        ledger,
        records: [...this.#lazyRecords],
        standings: new Map(),
        labels: new Map(),
      };
      for (const waiting of group) waiting.result = waiting.operation(transaction);
      ledger.write();
      let head = this.#head;
      if (transaction.records.length > 0) {
        if (head.length === 0) appendToRoot(database, nowMs, { kind: "chain", chain: this.#chain });
        head = appendBlock(database, this.#chain, head, nowMs, transaction.records);
      }
      database.run("COMMIT");
      this.#head = head;
    } finally {
      if (database.connection.inTransaction) database.run("ROLLBACK");
    }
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
    this.flush();
    await this.disk.close();
  }
}
