import { parseJson } from "../model/json.ts";
import {
  type Block,
  INDEXED_FIELDS,
  type JournalFilter,
  type JournalRecord,
  type TimedRecord,
} from "../model/records.ts";
import { rfc3339 } from "../model/time.ts";
import type { Store } from "../store/store.ts";

export function recordsIn(block: Block): JournalRecord[] {
  return block.records.split("\n").map((line) => parseJson(line) as unknown as JournalRecord);
}

/** The records that match every part of `filter`, oldest first, a block's worth at a time. */
export async function* findRecords(store: Store, filter: JournalFilter): AsyncIterable<TimedRecord[]> {
  for await (const { records } of findBlocks(store, filter)) yield records;
}

/** The same, with each block's place, from which a later search can go on. */
export async function* findBlocks(
  store: Store,
  filter: JournalFilter,
  afterSeq = 0,
): AsyncIterable<{ seq: number; records: TimedRecord[] }> {
  const run = filter.run ?? (filter.grant && (await store.grants.grant(filter.grant))?.run);
  if (filter.grant !== undefined && !run) return;
  const fields = [...INDEXED_FIELDS, "grant" as const].filter((field) => filter[field] !== undefined);
  for await (const block of store.journal.blocks({ ...filter, run })) {
    if (block.seq <= afterSeq) continue;
    if (block.timeMs < (filter.sinceMs ?? 0) || block.timeMs > (filter.untilMs ?? Infinity)) continue;
    const time = rfc3339(block.timeMs);
    const matches = recordsIn(block).filter((record) =>
      fields.every((field) => record[field] === filter[field]),
    );
    if (matches.length > 0) yield { seq: block.seq, records: matches.map((record) => ({ time, ...record })) };
  }
}
