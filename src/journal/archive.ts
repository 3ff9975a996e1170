import { rm } from "node:fs/promises";
import type { Block } from "../model/records.ts";
import { DAY_MS } from "../model/time.ts";
import { now } from "../store/clock.ts";
import { createFile } from "../store/new-file.ts";
import { type Store, StoreError } from "../store/store.ts";
import { readArchives, writeArchive } from "./archive-file.ts";
import { type Signer, writeCheckpoint } from "./checkpoints.ts";
import { archivedThrough, blocksAfter, CUT_TYPE } from "./cut.ts";
import { inspectIntact } from "./intact.ts";

/** A retried request, or a late outcome, may still look for a run that has just ended. */
const RUN_GRACE_MS = DAY_MS;

export interface ArchiveRequest {
  beforeMs: number;
  file: string;
  by: string;
}

/** Each step may be the last: blocks go only after their file is on the disk and checked, and the cut is committed. */
export async function archiveJournal(
  store: Store,
  signer: Signer,
  request: ArchiveRequest,
): Promise<{ records: number; runs: number }> {
  const records = await cutOff(store, signer, request);
  // The root chain goes on from its last block, so it needs one after the cut.
  await writeCheckpoint(store.journal, signer);
  await store.retention.dropBlocks(await archivedThrough(store));
  return { records, runs: await store.retention.dropRuns(Math.min(request.beforeMs, now() - RUN_GRACE_MS)) };
}

async function cutOff(store: Store, signer: Signer, { beforeMs, file, by }: ArchiveRequest): Promise<number> {
  const seen = await store.settings.get("archive_cut");
  const stored = blocksAfter(store, await archivedThrough(store));
  let through = 0;
  let records = 0;
  async function* oldBlocks(): AsyncIterable<Block> {
    for await (const block of stored({})) {
      if (block.timeMs >= beforeMs) return;
      through = block.seq;
      records += block.records.split("\n").length;
      yield block;
    }
  }
  const heads = await createFile(file, async (draft) => {
    await writeArchive(draft, oldBlocks());
    if (records === 0) return undefined;
    const { draftHeads } = await inspectIntact(store, {
      draft: { blocks: await readArchives([draft]), through },
    });
    if (!draftHeads) throw new StoreError(`${file} was not written in full, so nothing was done.`);
    return draftHeads;
  });
  if (!heads) {
    await rm(file);
    return 0;
  }
  const signed = await signer.sign(CUT_TYPE, { through, heads });
  if (await store.settings.replace("archive_cut", seen, signed, { kind: "archive", by, through, records }))
    return records;
  await rm(file);
  throw new StoreError("Another `remit audit archive` finished first. This one changed nothing.");
}
