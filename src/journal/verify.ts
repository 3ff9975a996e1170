import { createLocalJWKSet, jwtVerify } from "jose";
import { type ChainHead, emptyHead, extendChain, ROOT_CHAIN } from "../model/records.ts";
import type { Store } from "../store/store.ts";
import { CHECKPOINT_TYPE } from "./checkpoints.ts";
import { recordsIn } from "./query.ts";

export interface Verification {
  ok: boolean;
  records: number;
  chains: number;
  checkpoints: number;
  /** Records that are chained, but newer than their chain's last signed head. */
  unsigned: number;
  problems: string[];
}

const MOST_PROBLEMS = 20;

type Complain = (problem: string) => void;

/** Recomputes every chain, and holds it against what the root chain and the checkpoints say. */
export async function verifyJournal(store: Store): Promise<Verification> {
  const problems: string[] = [];
  const complain: Complain = (problem) => {
    if (problems.length < MOST_PROBLEMS) problems.push(problem);
  };
  const { signedHeads, checkpoints } = await readCheckpoints(store, complain);
  const chains = new Map([[ROOT_CHAIN, { head: emptyHead(ROOT_CHAIN), unsigned: 0 }]]);
  let records = 0;

  for await (const block of store.journal.blocks({})) {
    const { chain: name, seq, length, hash } = block;
    if (!chains.has(name)) complain(`Block ${seq} is in chain ${name}, which the root chain never opened.`);
    const chain = chains.get(name) ?? { head: emptyHead(name), unsigned: 0 };
    chains.set(name, chain);
    const expected = extendChain(chain.head, block.timeMs, block.records);
    if (expected.length !== length)
      complain(`Blocks are missing or out of order before block ${seq}, in chain ${name}.`);
    else if (expected.hash !== hash) complain(`Block ${seq}, in chain ${name}, was altered.`);
    else if (name === ROOT_CHAIN) {
      for (const record of recordsIn(block)) {
        if (record.kind === "chain") chains.set(record.chain, { head: emptyHead(record.chain), unsigned: 0 });
      }
    }
    const count = block.records.split("\n").length;
    const signedHash = signedHeads.get(`${name}/${length}`);
    if (signedHash !== undefined && signedHash !== hash)
      complain(`Chain ${name} differs from its checkpoint at block ${seq}.`);
    signedHeads.delete(`${name}/${length}`);
    chain.head = { length, hash };
    chain.unsigned = signedHash === undefined && name !== ROOT_CHAIN ? chain.unsigned + count : 0;
    records += count;
  }

  for (const place of signedHeads.keys()) complain(`A checkpoint names block ${place}, which is missing.`);
  for (const [name, { head }] of chains) {
    if (head.length === 0 && name !== ROOT_CHAIN) complain(`Chain ${name} was opened, and is missing.`);
  }
  const unsigned = [...chains.values()].reduce((sum, chain) => sum + chain.unsigned, 0);
  return { ok: problems.length === 0, records, chains: chains.size, checkpoints, unsigned, problems };
}

async function readCheckpoints(
  store: Store,
  complain: Complain,
): Promise<{ signedHeads: Map<string, string>; checkpoints: number }> {
  const last = await store.journal.lastCheckpoint();
  const all = new Set(last === undefined ? [] : [last]);
  for await (const block of store.journal.blocks({ kind: "checkpoint" })) {
    if (block.chain !== ROOT_CHAIN) continue;
    try {
      for (const record of recordsIn(block)) if (record.kind === "checkpoint") all.add(record.signed);
    } catch {
      complain(`Block ${block.seq} cannot be read.`);
    }
  }
  const keys = createLocalJWKSet({ keys: (await store.keys.all()).map((key) => key.publicJwk) });
  const signedHeads = new Map<string, string>();
  for (const signed of all) {
    try {
      const { payload } = await jwtVerify<{ heads: Record<string, ChainHead> }>(signed, keys, {
        typ: CHECKPOINT_TYPE,
      });
      for (const [chain, { length, hash }] of Object.entries(payload.heads)) {
        const place = `${chain}/${length}`;
        if ((signedHeads.get(place) ?? hash) !== hash)
          complain(`Two checkpoints disagree on block ${place}.`);
        signedHeads.set(place, hash);
      }
    } catch {
      complain("A checkpoint's signature is not valid.");
    }
  }
  return { signedHeads, checkpoints: all.size };
}
