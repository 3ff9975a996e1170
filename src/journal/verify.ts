import { createLocalJWKSet, type JWK, jwtVerify } from "jose";
import { type Block, type JournalFilter, ROOT_CHAIN } from "../model/records.ts";
import { listSome } from "../model/text.ts";
import type { Store } from "../store/store.ts";
import { Chains, type Complain } from "./chains.ts";
import { CHECKPOINT_TYPE } from "./checkpoints.ts";
import { type BlockSource, blocksAfter, CUT_TYPE, type Cut, type Heads } from "./cut.ts";
import { recordsIn } from "./query.ts";

export interface Verification {
  ok: boolean;
  records: number;
  chains: number;
  checkpoints: number;
  /** Records that are chained, but newer than their chain's last signed head. */
  unsigned: number;
  /** The blocks up to this one are in archives, and were not read. */
  archived?: number;
  problems: string[];
}

/** Signed heads with the public keys of their time, kept where Remit's account cannot change them. */
export interface ExportedCheckpoint {
  signed: string;
  keys: JWK[];
}

export interface Evidence {
  /** All that was ever archived. */
  archives?: BlockSource;
  exported?: ExportedCheckpoint[];
  /** An archive that is to replace the store's blocks up to `through`. */
  draft?: { blocks: BlockSource; through: number };
}

export interface Inspection {
  verification: Verification;
  heads: Heads;
  /** At the end of the draft. */
  draftHeads?: Heads;
  /** The signed cut that it rests on. */
  cut?: string;
}

const MOST_PROBLEMS = 20;
/** A checkpoint comes after the blocks that it names, and normally before the next checkpoint but one. */
const CHECKPOINTS_AHEAD = 500;

/** Recomputes every chain, and holds it against what the root chain and the checkpoints say. */
export async function verifyJournal(store: Store, evidence?: Evidence): Promise<Verification> {
  return (await inspectJournal(store, evidence)).verification;
}

export async function inspectJournal(store: Store, evidence: Evidence = {}): Promise<Inspection> {
  for (;;) {
    const inspection = await inspect(store, await store.settings.get("archive_cut"), evidence);
    // Blocks may have been archived while they were being read.
    if (inspection.verification.ok || inspection.cut === (await store.settings.get("archive_cut")))
      return inspection;
  }
}

async function inspect(
  store: Store,
  signedCut: string | undefined,
  { archives, exported = [], draft }: Evidence,
): Promise<Inspection> {
  const problems: string[] = [];
  const complain: Complain = (problem) => {
    if (problems.length < MOST_PROBLEMS) problems.push(problem);
  };
  const last = await store.journal.lastCheckpoint();
  const signatures = new Signatures(
    async () => (await store.keys.all()).map((key) => key.publicJwk),
    complain,
  );
  const cut = (await signatures.read<Cut>(signedCut, CUT_TYPE, "The archive cut")) ?? {
    through: 0,
    heads: {},
  };
  const chains = new Chains(archives ? {} : cut.heads, complain);
  if (archives) chains.expect(cut.heads);
  for (const checkpoint of exported)
    await expectExported(checkpoint, await signatures.keys(), chains, complain);

  const expectSigned = async (signed: string | undefined): Promise<void> =>
    void chains.expect((await signatures.read<Cut>(signed, CHECKPOINT_TYPE, "A checkpoint"))?.heads ?? {});
  await expectSigned(last);

  const stored = blocksAfter(store, draft?.through ?? cut.through);
  async function* blocks(filter: JournalFilter): AsyncIterable<Block> {
    for (const source of [archives, draft?.blocks, stored]) if (source) yield* source(filter);
  }
  let checkpoints = 0;
  let draftHeads: Heads | undefined;
  for await (const item of withCheckpointsAhead(blocks, complain)) {
    if (typeof item === "string") {
      checkpoints++;
      await expectSigned(item);
    } else {
      chains.add(item);
      if (item.seq === draft?.through) draftHeads = chains.heads();
    }
  }
  chains.finish();

  const heads = chains.heads();
  const verification = {
    ok: problems.length === 0,
    records: chains.records,
    chains: Object.keys(heads).length,
    checkpoints,
    unsigned: chains.unsigned(),
    archived: archives ? undefined : cut.through || undefined,
    problems,
  };
  return { verification, heads, draftHeads, cut: signedCut };
}

async function expectExported(
  { signed, keys }: ExportedCheckpoint,
  storedKeys: JWK[],
  chains: Chains,
  complain: Complain,
): Promise<void> {
  for (const { kid, x } of keys) {
    if (!storedKeys.some((key) => key.kid === kid && key.x === x))
      complain(`The exported checkpoint's key ${kid} is not among the store's.`);
  }
  const claims = await new Signatures(async () => keys, complain).read<Cut>(
    signed,
    CHECKPOINT_TYPE,
    "The exported checkpoint",
  );
  const passed = chains.expect(claims?.heads ?? {});
  if (passed.length > 0)
    complain(
      `The exported checkpoint names archived blocks, in ${listSome(passed, 3)}. Add --archive to compare them.`,
    );
}

/** Each block, and each signed checkpoint some way before its place, so that memory does not grow with their number. */
async function* withCheckpointsAhead(blocks: BlockSource, complain: Complain): AsyncIterable<Block | string> {
  const ahead = checkpointsIn(blocks, complain);
  const places: number[] = [];
  let isDone = false;
  async function* readAhead(): AsyncIterable<string> {
    while (!isDone && places.length < CHECKPOINTS_AHEAD) {
      const { done, value } = await ahead.next();
      isDone = done === true;
      if (done) return;
      places.push(value.seq);
      yield value.signed;
    }
  }
  // First, so that no checkpoint is newer than the blocks that are read.
  yield* readAhead();
  for await (const block of blocks({})) {
    yield block;
    if (block.seq < (places[0] ?? Infinity)) continue;
    places.shift();
    yield* readAhead();
  }
}

async function* checkpointsIn(
  blocks: BlockSource,
  complain: Complain,
): AsyncGenerator<{ seq: number; signed: string }, void> {
  for await (const block of blocks({ kind: "checkpoint" })) {
    if (block.chain !== ROOT_CHAIN) continue;
    try {
      for (const record of recordsIn(block))
        if (record.kind === "checkpoint") yield { seq: block.seq, signed: record.signed };
    } catch {
      complain(`Block ${block.seq} cannot be read.`);
    }
  }
}

class Signatures {
  #keySet = createLocalJWKSet({ keys: [] });

  constructor(
    readonly keys: () => Promise<JWK[]>,
    private readonly complain: Complain,
  ) {}

  async read<Claims>(signed: string | undefined, typ: string, what: string): Promise<Claims | undefined> {
    if (signed === undefined) return undefined;
    const attempt = (): Promise<Claims | undefined> =>
      jwtVerify<Claims>(signed, this.#keySet, { typ }).then(
        ({ payload }) => payload,
        () => undefined,
      );
    let claims = await attempt();
    if (claims) return claims;
    // The key may be newer than the last look.
    this.#keySet = createLocalJWKSet({ keys: await this.keys() });
    claims = await attempt();
    if (!claims) this.complain(`${what}'s signature is not valid.`);
    return claims;
  }
}
