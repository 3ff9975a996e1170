/**
 * The journal's tables. A commit adds one row, a block, and touches no index. Every 256 blocks form a
 * segment, which is indexed in one statement when its last block is written.
 */
import { stringifyJson } from "../../model/json.ts";
import {
  type Block,
  type ChainHead,
  emptyHead,
  extendChain,
  type JournalFilter,
  type JournalRecord,
  ROOT_CHAIN,
  termOf,
  termsOf,
} from "../../model/records.ts";
import type { Database } from "./database.ts";

export const SEGMENT_BLOCKS = 256;
const COLUMNS = "seq, chain, length, time_ms AS timeMs, hash, records";

export function appendBlock(
  database: Database,
  chain: string,
  head: ChainHead,
  timeMs: number,
  records: JournalRecord[],
): ChainHead {
  const text = records.map(stringifyJson).join("\n");
  const next = extendChain(head, timeMs, text);
  const { lastInsertRowid } = database.run(
    "INSERT INTO journal (chain, length, time_ms, hash, terms, records) VALUES (?, ?, ?, ?, ?, ?)",
    chain,
    next.length,
    timeMs,
    next.hash,
    JSON.stringify(termsOf(records)),
    text,
  );
  const seq = Number(lastInsertRowid);
  if (seq % SEGMENT_BLOCKS === 0) indexSegment(database, seq / SEGMENT_BLOCKS);
  return next;
}

export function rootHead(database: Database): ChainHead {
  const sql =
    "SELECT length, hash FROM journal INDEXED BY root_chain WHERE chain = 'root' ORDER BY seq DESC LIMIT 1";
  return database.get<ChainHead>(sql) ?? emptyHead(ROOT_CHAIN);
}

export function appendToRoot(database: Database, timeMs: number, record: JournalRecord): void {
  appendBlock(database, ROOT_CHAIN, rootHead(database), timeMs, [record]);
}

export function lastSeq(database: Database): number {
  return database.get<{ seq: number | null }>("SELECT max(seq) AS seq FROM journal")?.seq ?? 0;
}

function rangeOf(segment: number): [number, number] {
  return [(segment - 1) * SEGMENT_BLOCKS + 1, segment * SEGMENT_BLOCKS];
}

/** For blocks that were copied in. Their numbers may have gaps. */
export function indexAllSegments(database: Database): void {
  const used = `SELECT DISTINCT (seq - 1) / ${SEGMENT_BLOCKS} + 1 AS segment FROM journal`;
  for (const { segment } of database.all<{ segment: number }>(used))
    if (segment * SEGMENT_BLOCKS <= lastSeq(database)) indexSegment(database, segment);
}

function indexSegment(database: Database, segment: number): void {
  database.run(
    `INSERT OR REPLACE INTO journal_index
     SELECT ?, term.value, json_group_array(seq) FROM journal, json_each(terms) AS term
     WHERE seq BETWEEN ? AND ? GROUP BY term.value`,
    segment,
    ...rangeOf(segment),
  );
  database.run(
    "INSERT OR REPLACE INTO journal_segments SELECT ?, min(time_ms), max(time_ms) FROM journal WHERE seq BETWEEN ? AND ?",
    segment,
    ...rangeOf(segment),
  );
}

/** Reads a segment at a time, so that no read stays open while the caller works. */
export function* findBlocks(database: Database, filter: JournalFilter): Generator<Block> {
  const term = termOf(filter);
  const segments = Math.ceil(lastSeq(database) / SEGMENT_BLOCKS);
  for (
    let segment = Math.floor((filter.afterSeq ?? 0) / SEGMENT_BLOCKS) + 1;
    segment <= segments;
    segment++
  ) {
    const times = database.get<{ first_ms: number; last_ms: number }>(
      "SELECT first_ms, last_ms FROM journal_segments WHERE segment = ?",
      segment,
    );
    if (times && (times.last_ms < (filter.sinceMs ?? 0) || times.first_ms > (filter.untilMs ?? Infinity)))
      continue;
    if (times && term) {
      yield* database.all<Block>(
        `SELECT ${COLUMNS} FROM journal WHERE seq IN
           (SELECT value FROM journal_index, json_each(blocks) WHERE segment = ? AND term = ?) ORDER BY seq`,
        segment,
        term,
      );
    } else {
      yield* database.all<Block>(
        `SELECT ${COLUMNS} FROM journal WHERE seq BETWEEN ? AND ? ORDER BY seq`,
        ...rangeOf(segment),
      );
    }
  }
}
