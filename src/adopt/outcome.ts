import type { Entry } from "./client-file.ts";

/** Why a server stays in the client's file. The message holds no secret. */
export class Unadoptable extends Error {}

export interface Left {
  entry: Entry;
  reason: string;
}

export function unusedName(wanted: string, separator: string, isTaken: (name: string) => boolean): string {
  let name = wanted;
  for (let number = 2; isTaken(name); number++) name = `${wanted}${separator}${number}`;
  return name;
}

/** Text as a name that remit.yaml accepts, with room for a suffix. */
export function toName(text: string, otherwise: string): string {
  const name = text.normalize("NFC").replace(/[^\p{L}\p{M}\p{N}]+/gu, (gap) => (gap === "_" ? gap : "-"));
  return [...name.replace(/^[-\p{M}]+|-$/gu, "")].slice(0, 48).join("") || otherwise;
}
