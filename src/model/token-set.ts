import { MINUTE_MS } from "./time.ts";

const STRIDE = 8;
/** Wherever this many characters lie in a text, they hold one whole piece that starts at a multiple of STRIDE. */
const TAIL = 2 * STRIDE - 1;
/** The piece under which spellings shorter than TAIL are filed. */
const SHORT = "";

interface Token {
  spellings: string[];
  untilMs: number;
}

/**
 * Secrets that come and go, thousands at a time. One pattern for all would have to be compiled anew for each, so
 * they are found by pieces of their ends, where signed tokens differ.
 */
export class TokenSet {
  readonly #tokens = new Map<string, Token>();
  readonly #byPiece = new Map<string, Set<Token>>();
  #sweepAtMs = 0;

  constructor(private readonly spell: (token: string) => string[]) {}

  get size(): number {
    return this.#tokens.size;
  }

  add(text: string, untilMs: number, nowMs: number): void {
    if (nowMs >= this.#sweepAtMs) this.#sweep(nowMs);
    const known = this.#tokens.get(text);
    if (known) {
      known.untilMs = Math.max(known.untilMs, untilMs);
      return;
    }
    const token = { spellings: [...new Set(this.spell(text))], untilMs };
    this.#tokens.set(text, token);
    for (const piece of piecesOf(token))
      this.#byPiece.set(piece, (this.#byPiece.get(piece) ?? new Set<Token>()).add(token));
  }

  mask(text: string, mask: string): string {
    let suspects = this.#byPiece.get(SHORT);
    for (let at = 0; at + STRIDE <= text.length; at += STRIDE) {
      const found = this.#byPiece.get(text.slice(at, at + STRIDE));
      if (found) suspects = new Set([...(suspects ?? []), ...found]);
    }
    if (!suspects) return text;
    return [...suspects]
      .flatMap(({ spellings }) => spellings)
      .sort((a, b) => b.length - a.length)
      .reduce((masked, spelling) => masked.replaceAll(spelling, mask), text);
  }

  #sweep(nowMs: number): void {
    this.#sweepAtMs = nowMs + MINUTE_MS;
    for (const [text, token] of this.#tokens) {
      if (nowMs < token.untilMs) continue;
      this.#tokens.delete(text);
      for (const piece of piecesOf(token)) {
        const sharers = this.#byPiece.get(piece);
        if (sharers?.delete(token) && sharers.size === 0) this.#byPiece.delete(piece);
      }
    }
  }
}

function piecesOf({ spellings }: Token): string[] {
  return spellings.flatMap((spelling) =>
    spelling.length < TAIL
      ? SHORT
      : Array.from({ length: STRIDE }, (_, shift) => spelling.slice(shift - TAIL).slice(0, STRIDE)),
  );
}
