import {
  type Block,
  type ChainHead,
  type JournalFilter,
  type JournalRecord,
  ROOT_CHAIN,
} from "../../model/records.ts";
import type { Heads, JournalStore } from "../store.ts";
import { appendToRoot, findBlocks, lastSeq, rootHead } from "./blocks.ts";
import type { Commits } from "./commits.ts";
import type { Database } from "./database.ts";
import { readSetting, writeSetting } from "./settings.ts";

export class SqliteJournal implements JournalStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
  ) {}

  append(record: JournalRecord): Promise<void> {
    return this.commits.run((transaction) => void transaction.records.push(record), false);
  }

  appendSoon(record: JournalRecord): void {
    this.commits.addSoon(record);
  }

  async *blocks(filter: JournalFilter): AsyncIterable<Block> {
    this.commits.flush();
    yield* findBlocks(this.database, filter);
  }

  async unsignedHeads(): Promise<Heads | undefined> {
    this.commits.flush();
    const through = lastSeq(this.database);
    const grown = this.database.all<ChainHead & { chain: string }>(
      "SELECT chain, max(length) AS length, hash FROM journal WHERE seq > ? AND seq <= ? AND chain <> 'root' GROUP BY chain",
      this.#signedThrough(),
      through,
    );
    if (grown.length === 0) return undefined;
    const heads = Object.fromEntries(grown.map(({ chain, length, hash }) => [chain, { length, hash }]));
    return { through, heads: { ...heads, [ROOT_CHAIN]: rootHead(this.database) } };
  }

  addCheckpoint(through: number, signed: string): Promise<void> {
    return this.commits.run(({ nowMs }) => {
      if (through <= this.#signedThrough()) return;
      appendToRoot(this.database, nowMs, { kind: "checkpoint", signed });
      writeSetting(this.database, "checkpoint", signed);
      writeSetting(this.database, "signed_through", String(through));
    });
  }

  async lastCheckpoint(): Promise<string | undefined> {
    return readSetting(this.database, "checkpoint");
  }

  #signedThrough(): number {
    return Number(readSetting(this.database, "signed_through") ?? 0);
  }
}
