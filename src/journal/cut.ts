/** A cut is a signed statement of where the archived blocks end. Without one, a missing start is damage. */
import { decodeJwt } from "jose";
import type { Block, ChainHead, JournalFilter } from "../model/records.ts";
import { type Store, StoreError } from "../store/store.ts";

export const CUT_TYPE = "archive-cut+jwt";

export type Heads = Record<string, ChainHead>;

export interface Cut {
  /** The last archived block. */
  through: number;
  /** Of every chain, as they were then. */
  heads: Heads;
}

export type BlockSource = (filter: JournalFilter) => AsyncIterable<Block>;

/** Blocks that an archiving has yet to delete are no longer verified, so they are not shown either. */
export function blocksAfter(store: Store, through: number): BlockSource {
  return async function* (filter) {
    const afterSeq = Math.max(through, filter.afterSeq ?? 0);
    for await (const block of store.journal.blocks({ ...filter, afterSeq }))
      if (block.seq > afterSeq) yield block;
  };
}

/** It does not check the signature: `verifyJournal` does. */
export async function archivedThrough(store: Store): Promise<number> {
  const signed = await store.settings.get("archive_cut");
  try {
    return signed ? decodeJwt<Cut>(signed).through : 0;
  } catch {
    throw new StoreError("The journal's archive cut cannot be read. Run `remit audit verify`.");
  }
}
