/** A checkpoint is a signed list of chain heads. With the ones before it, it names every head. */

import type { JWTPayload } from "jose";
import { now } from "../store/clock.ts";
import type { JournalStore } from "../store/store.ts";

export const CHECKPOINT_TYPE = "checkpoint+jwt";

export interface Signer {
  sign(type: string, claims: JWTPayload): Promise<string>;
}

export async function writeCheckpoint(journal: JournalStore, signer: Signer): Promise<void> {
  const unsigned = await journal.unsignedHeads();
  if (!unsigned) return;
  const claims = { heads: unsigned.heads, iat: Math.floor(now() / 1000) };
  await journal.addCheckpoint(unsigned, await signer.sign(CHECKPOINT_TYPE, claims));
}
