import { type Block, type ChainHead, emptyHead, extendChain, ROOT_CHAIN } from "../model/records.ts";
import type { Heads } from "./cut.ts";
import { recordsIn } from "./query.ts";

export type Complain = (problem: string) => void;

interface Chain {
  head: ChainHead;
  unsigned: number;
}

/** Recomputes the chains block by block, and holds them against the heads that it is told to expect. */
export class Chains {
  records = 0;
  readonly #chains = new Map<string, Chain>();
  /** By `chain/length`. Each leaves when its block comes. */
  readonly #expected = new Map<string, string>();

  constructor(
    start: Heads,
    private readonly complain: Complain,
  ) {
    for (const [name, head] of Object.entries({ [ROOT_CHAIN]: emptyHead(ROOT_CHAIN), ...start }))
      this.#chains.set(name, { head, unsigned: 0 });
  }

  /** Returns the chains that are already past their head in `heads`, which therefore cannot be compared. */
  expect(heads: Heads): string[] {
    const passed: string[] = [];
    for (const [name, { length, hash }] of Object.entries(heads)) {
      const chain = this.#chains.get(name);
      const place = `${name}/${length}`;
      if (length === 0) continue;
      if (chain && length < chain.head.length) passed.push(name);
      else if (length === chain?.head.length) this.#compare(name, chain, hash);
      else {
        if ((this.#expected.get(place) ?? hash) !== hash)
          this.complain(`Two checkpoints disagree on block ${place}.`);
        this.#expected.set(place, hash);
      }
    }
    return passed;
  }

  add(block: Block): void {
    const { chain: name, seq, length, hash } = block;
    if (!this.#chains.has(name))
      this.complain(`Block ${seq} is in chain ${name}, which the root chain never opened.`);
    const chain = this.#open(name);
    const next = extendChain(chain.head, block.timeMs, block.records);
    if (next.length !== length)
      this.complain(`Blocks are missing or out of order before block ${seq}, in chain ${name}.`);
    else if (next.hash !== hash) this.complain(`Block ${seq}, in chain ${name}, was altered.`);
    else if (name === ROOT_CHAIN)
      for (const record of recordsIn(block)) if (record.kind === "chain") this.#open(record.chain);

    const count = block.records.split("\n").length;
    this.records += count;
    chain.head = { length, hash };
    if (name !== ROOT_CHAIN) chain.unsigned += count;
    const expected = this.#expected.get(`${name}/${length}`);
    if (expected !== undefined) this.#compare(name, chain, expected);
    this.#expected.delete(`${name}/${length}`);
  }

  /** Complains of what should have come, and has not. */
  finish(): void {
    for (const place of this.#expected.keys())
      this.complain(`A checkpoint names block ${place}, which is missing.`);
    for (const [name, { head }] of this.#chains)
      if (head.length === 0 && name !== ROOT_CHAIN)
        this.complain(`Chain ${name} was opened, and is missing.`);
  }

  heads(): Heads {
    return Object.fromEntries([...this.#chains].map(([name, { head }]) => [name, head]));
  }

  unsigned(): number {
    return [...this.#chains.values()].reduce((sum, chain) => sum + chain.unsigned, 0);
  }

  #open(name: string): Chain {
    const chain = this.#chains.get(name) ?? { head: emptyHead(name), unsigned: 0 };
    this.#chains.set(name, chain);
    return chain;
  }

  #compare(name: string, chain: Chain, signedHash: string): void {
    if (signedHash !== chain.head.hash)
      this.complain(`Chain ${name} differs from its checkpoint at its block ${chain.head.length}.`);
    chain.unsigned = 0;
  }
}
