import { hash } from "node:crypto";
import { customAlphabet } from "nanoid";

// Letters and digits only, so that a double click selects the whole id. 20 of them hold 119 bits.
const random = customAlphabet("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", 20);

export function newId(
  prefix: "run" | "grt" | "tok" | "dec" | "chn" | "key" | "pln" | "ses" | "rnd" | "msg" | "chg",
): string {
  return `${prefix}_${random()}`;
}

export function sha256(text: string): string {
  return hash("sha256", text, "hex");
}

/** A name for content: 128 bits of its hash. */
export function contentId(prefix: "pol" | "tls", text: string): string {
  return `${prefix}_${sha256(text).slice(0, 32)}`;
}
