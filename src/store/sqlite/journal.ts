import {
  type Block,
  type ChainHead,
  type JournalFilter,
  type JournalRecord,
  ROOT_CHAIN,
} from "../../model/records.ts";
import type { Engine, Sql } from "../sql/engine.ts";
import { readSetting, writeSetting } from "../sql/settings.ts";
import type { Heads, JournalStore } from "../store.ts";
import { appendToRoot, findBlocks, lastSeq, rootHead } from "./blocks.ts";
import type { Commits } from "./commits.ts";
import type { Database } from "./database.ts";

export class SqliteJournal implements JournalStore {
  constructor(
    private readonly engine: Engine,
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
    await this.commits.flushed();
    yield* findBlocks(this.database, filter);
  }

  async unsignedHeads(): Promise<Heads | undefined> {
    await this.commits.flushed();
    const signed = await signedThrough(this.engine);
    const through = lastSeq(this.database);
    const grown = this.database.all<ChainHead & { chain: string }>(
      "SELECT chain, max(length) AS length, hash FROM journal WHERE seq > ? AND seq <= ? AND chain <> 'root' GROUP BY chain",
      signed,
      through,
    );
    if (grown.length === 0) return undefined;
    const heads = Object.fromEntries(grown.map(({ chain, length, hash }) => [chain, { length, hash }]));
    return { through, heads: { ...heads, [ROOT_CHAIN]: rootHead(this.database) } };
  }

  addCheckpoint({ through = 0 }: Heads, signed: string): Promise<void> {
    return this.engine.transact("checkpoint", async (transaction) => {
      if (through <= (await signedThrough(transaction))) return;
      appendToRoot(this.database, transaction.nowMs, { kind: "checkpoint", signed });
      await writeSetting(transaction, "checkpoint", signed);
      await writeSetting(transaction, "signed_through", String(through));
    });
  }

  lastCheckpoint(): Promise<string | undefined> {
    return readSetting(this.engine, "checkpoint");
  }
}

async function signedThrough(sql: Sql): Promise<number> {
  return Number((await readSetting(sql, "signed_through")) ?? 0);
}
