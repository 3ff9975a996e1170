import { isNumeric, type Json, mapScalars } from "./json.ts";
import { escapeRegExp } from "./patterns.ts";
import { TokenSet } from "./token-set.ts";

export const MASK = "[redacted]";

/** Removes known secrets, in the spellings in which a server is likely to echo them. */
export class Redactor {
  readonly #spellings = new Set<string>();
  readonly #tokens = new TokenSet(spellingsOf);
  #pattern: RegExp | undefined;

  add(secret: string): void {
    if (this.#spellings.has(secret)) return;
    for (const spelling of spellingsOf(secret)) this.#spellings.add(spelling);
    const longestFirst = [...this.#spellings].sort((a, b) => b.length - a.length);
    this.#pattern = new RegExp(longestFirst.map(escapeRegExp).join("|"), "g");
  }

  /** For a secret that expires. Those whose time has passed are let go as others come. */
  addToken(token: string, untilMs: number, nowMs: number): void {
    this.#tokens.add(token, untilMs, nowMs);
  }

  readonly text = (text: string): string => {
    const rest = this.#tokens.size > 0 ? this.#tokens.mask(text, MASK) : text;
    return this.#pattern ? rest.replace(this.#pattern, MASK) : rest;
  };

  json<Value extends Json>(value: Value): Value {
    if (!this.#pattern && this.#tokens.size === 0) return value;
    return mapScalars(
      value,
      (scalar) => {
        if (typeof scalar === "string") return this.text(scalar);
        return isNumeric(scalar) && this.#spellings.has(String(scalar)) ? MASK : scalar;
      },
      this.text,
    ) as Value;
  }
}

function spellingsOf(secret: string): string[] {
  const escaped = JSON.stringify(secret).slice(1, -1);
  const spellings = [secret, escaped, escaped.replaceAll("/", "\\/"), encodeURIComponent(secret)];
  if (secret.length >= 8) spellings.push(...base64Spellings(secret));
  // A server's log is read a line at a time.
  spellings.push(...secret.split(/\r?\n/).filter((line) => line.length >= 16 && !line.startsWith("-----")));
  return spellings;
}

/** The characters that encode the secret alone, at each of the three offsets it can have in longer data. */
function base64Spellings(secret: string): string[] {
  return [0, 1, 2].flatMap((offset) => {
    const bytes = Buffer.from(" ".repeat(offset) + secret);
    const encodings = [bytes.toString("base64"), bytes.toString("base64url")];
    return encodings.map((text) =>
      text.slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3)),
    );
  });
}
