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
import { archivedThrough, type BlockSource, blocksAfter } from "./cut.ts";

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
): AsyncIterable<{ seq: number; records: TimedRecord[] }> {
  const run = filter.run ?? (filter.grant && (await store.grants.grant(filter.grant))?.run);
  if (filter.grant !== undefined && !run) return;
  yield* matchBlocks(blocksAfter(store, await archivedThrough(store)), { ...filter, run });
}

export async function* matchBlocks(
  blocks: BlockSource,
  filter: JournalFilter,
): AsyncIterable<{ seq: number; records: TimedRecord[] }> {
  const fields = [...INDEXED_FIELDS, "grant" as const].filter((field) => filter[field] !== undefined);
  for await (const block of blocks(filter)) {
    if (block.timeMs < (filter.sinceMs ?? 0) || block.timeMs > (filter.untilMs ?? Infinity)) continue;
    const time = rfc3339(block.timeMs);
    const matches = recordsIn(block).filter((record) =>
      fields.every((field) => record[field] === filter[field]),
    );
    if (matches.length > 0) yield { seq: block.seq, records: matches.map((record) => ({ time, ...record })) };
  }
}

type DecisionRecord = Extract<TimedRecord, { decision: string }> & { step?: string };

/** The first record under that id; a call's outcome comes later. Ids have no index, which would slow every call. */
export async function findDecision(store: Store, decision: string): Promise<DecisionRecord | undefined> {
  for await (const block of blocksAfter(store, await archivedThrough(store))({})) {
    if (!block.records.includes(decision)) continue;
    const record = recordsIn(block).find((each) => "decision" in each && each.decision === decision);
    if (record) return { time: rfc3339(block.timeMs), ...record } as DecisionRecord;
  }
  return undefined;
}
