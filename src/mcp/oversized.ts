import { type Json, readNumber } from "../model/json.ts";

const SCALAR = String.raw`(?:"[^"\\\p{Cc}]*"|-?\d+)`;
const MEMBER = String.raw`\s*"\w+"\s*:\s*${SCALAR}\s*`;
const ID = String.raw`\s*"id"\s*:\s*(${SCALAR})\s*`;
const ID_AT_START = new RegExp(String.raw`^\s*\{(?:${MEMBER},)*${ID},`, "u");
const ID_AT_END = new RegExp(String.raw`,${ID}(?:,${MEMBER})*\}\s*$`, "u");

/** The id of a message too large to parse. Clients write it before or after `params`, so near one end. */
export function idFromEdges(head: string, tail: string): Json {
  const text = (ID_AT_START.exec(head) ?? ID_AT_END.exec(tail))?.[1];
  if (text === undefined) return null;
  return text.startsWith('"') ? text.slice(1, -1) : readNumber(text);
}
