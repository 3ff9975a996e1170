import { setTimeout as sleep } from "node:timers/promises";
import {
  type Block,
  type ChainHead,
  type JournalFilter,
  type JournalRecord,
  ROOT_CHAIN,
  termOf,
} from "../../model/records.ts";
import type { Engine } from "../sql/engine.ts";
import { readSetting, writeSetting } from "../sql/settings.ts";
import type { Heads, JournalStore } from "../store.ts";
import type { Connections } from "./connections.ts";
import type { Lane } from "./lane.ts";
import { storedTerm } from "./terms.ts";

const SEARCHED_AT_ONCE = 20_000;
const READ_AT_ONCE = 200;

export class PostgresJournal implements JournalStore {
  constructor(
    private readonly engine: Engine,
    private readonly connections: Connections,
    private readonly lane: Lane,
  ) {}

  async append(record: JournalRecord): Promise<void> {
    await this.lane.admit({ grants: [], charges: [], durable: false, record });
  }

  appendSoon(record: JournalRecord): void {
    this.lane.addSoon(record);
  }

  async *blocks(filter: JournalFilter): AsyncIterable<Block> {
    const { engine } = this;
    await this.#flush();
    // Blocks are numbered before they commit. With no writer at work, every number up to the last is settled.
    const bounds = "SELECT coalesce(min(seq), 1) AS first, coalesce(max(seq), 0) AS last FROM journal";
    const [{ first = 1, last = 0 } = {}] = await this.connections.script<{ first: number; last: number }>(
      "SELECT remit_lock(NULL, FALSE)",
      bounds,
    );
    const term = termOf(filter);
    const search = `SELECT seq FROM journal WHERE seq BETWEEN ? AND ? AND time_ms BETWEEN ? AND ? ${term ? "AND terms @> ARRAY[?]" : ""} ORDER BY seq`;
    const wanted = [
      filter.sinceMs ?? 0,
      filter.untilMs ?? Number.MAX_SAFE_INTEGER,
      ...(term ? [storedTerm(term)] : []),
    ];
    for (let from = Math.max(first, (filter.afterSeq ?? 0) + 1); from <= last; from += SEARCHED_AT_ONCE) {
      const found = await engine.all<{ seq: number }>(
        search,
        from,
        Math.min(from + SEARCHED_AT_ONCE - 1, last),
        ...wanted,
      );
      for (let at = 0; at < found.length; at += READ_AT_ONCE) {
        const page = `{${found.slice(at, at + READ_AT_ONCE).map(({ seq }) => seq)}}`;
        yield* await engine.all<Block>(
          'SELECT seq, chain, length, time_ms AS "timeMs", hash, records FROM journal WHERE seq = ANY (?::bigint[]) ORDER BY seq',
          page,
        );
      }
    }
  }

  async unsignedHeads(): Promise<Heads | undefined> {
    await this.#flush();
    return this.engine.transact("checkpoint", async (transaction) => {
      const grown = await transaction.all<ChainHead & { chain: string }>(
        `SELECT chain, chains.length, hash FROM chains LEFT JOIN signed_heads USING (chain)
         WHERE chain = 'root' OR chains.length > coalesce(signed_heads.length, 0)`,
      );
      if (grown.every(({ chain }) => chain === ROOT_CHAIN)) return undefined;
      // A crash must not take back a head that is signed. A synced write takes all that was read to the disk with it.
      await writeSetting(transaction, "heads_read_at", String(transaction.nowMs));
      return { heads: Object.fromEntries(grown.map(({ chain, length, hash }) => [chain, { length, hash }])) };
    });
  }

  addCheckpoint({ heads }: Heads, signed: string): Promise<void> {
    return this.engine.transact("checkpoint", async (transaction) => {
      const advanced = await transaction.run(
        `INSERT INTO signed_heads SELECT key, (value -> 'length')::bigint FROM jsonb_each(?::jsonb) WHERE key <> 'root'
         ON CONFLICT (chain) DO UPDATE SET length = excluded.length WHERE excluded.length > signed_heads.length`,
        JSON.stringify(heads),
      );
      if (advanced === 0) return;
      const line = JSON.stringify({ kind: "checkpoint", signed });
      await transaction.run(
        "SELECT remit_append('root', ?, ?, ARRAY[?])",
        transaction.nowMs,
        line,
        storedTerm("kind:checkpoint"),
      );
      await writeSetting(transaction, "checkpoint", signed);
    });
  }

  lastCheckpoint(): Promise<string | undefined> {
    return readSetting(this.engine, "checkpoint");
  }

  /** Under load the lane is never empty, and what was in it before goes out within this time. */
  #flush(): Promise<unknown> {
    return Promise.race([this.lane.drained(), sleep(100, undefined, { ref: false })]);
  }
}
