import { isNumeric, type Json, mapScalars } from "./json.ts";
import { escapeRegExp } from "./patterns.ts";

const MASK = "[redacted]";

/** Removes known secrets, in the spellings in which a server is likely to echo them. */
export class Redactor {
  readonly #spellings = new Set<string>();
  #pattern: RegExp | undefined;

  add(secret: string): void {
    const escaped = JSON.stringify(secret).slice(1, -1);
    const spellings = [secret, escaped, escaped.replaceAll("/", "\\/"), encodeURIComponent(secret)];
    if (secret.length >= 8) spellings.push(...base64Spellings(secret));
    // A server's log is read a line at a time.
    spellings.push(...secret.split(/\r?\n/).filter((line) => line.length >= 16 && !line.startsWith("-----")));
    for (const spelling of spellings) this.#spellings.add(spelling);
    const longestFirst = [...this.#spellings].sort((a, b) => b.length - a.length);
    this.#pattern = new RegExp(longestFirst.map(escapeRegExp).join("|"), "g");
  }

  readonly text = (text: string): string => (this.#pattern ? text.replace(this.#pattern, MASK) : text);

  json<Value extends Json>(value: Value): Value {
    if (!this.#pattern) return value;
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
