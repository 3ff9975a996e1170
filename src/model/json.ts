/** JSON in which numbers keep their digits. Every message, constraint and hash goes through here. */
import Big from "big.js";
import { parse as parseLossless } from "lossless-json";

const HOLDS_EXACT_NUMBER = new Error("This value holds an exact number: write it with stringifyJson.");

/** A number that a double would round. */
export class ExactNumber {
  constructor(readonly text: string) {}

  toJSON(): never {
    throw HOLDS_EXACT_NUMBER;
  }

  toString(): string {
    return this.text;
  }
}

export type Numeric = number | ExactNumber;
export type Scalar = string | boolean | Numeric;
export type Json = null | Scalar | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

export class JsonDepthError extends Error {
  constructor(maxDepth: number) {
    super(`JSON is nested more than ${maxDepth} levels deep (limits.json_depth).`);
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isExact(value);
}

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === "number" || isExact(value);
}

function isExact(value: unknown): value is ExactNumber {
  return value instanceof ExactNumber;
}

/** A member by an untrusted name: `constructor` must not find the prototype's. */
export function own<Value>(
  object: Readonly<Record<string, Value>> | undefined,
  key: string,
): Value | undefined {
  return object !== undefined && Object.hasOwn(object, key) ? object[key] : undefined;
}

export function asObject(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}

export function asArray(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function listOf<Item>(value: Item | Item[]): Item[] {
  return Array.isArray(value) ? value : [value];
}

/** Reads one JSON number literal. */
export function readNumber(text: string): Numeric {
  const double = Number(text);
  const mayRound = text.length > 15 || /[eE][+-]?\d{3}/.test(text);
  return mayRound && String(double) !== text ? new ExactNumber(text) : double;
}

export function compareNumbers(left: Numeric, right: Numeric): number {
  if (typeof left === "number" && typeof right === "number") return Math.sign(left - right);
  return new Big(left.toString()).cmp(right.toString());
}

export function parseJson(text: string, maxDepth = Number.POSITIVE_INFINITY): Json {
  if (!survey(text, maxDepth).rounds) return JSON.parse(text);
  return parseLossless(text, null, {
    parseNumber: readNumber,
    onDuplicateKey: ({ newValue }) => newValue,
  }) as Json;
}

const NUMBER_LITERAL = /\d[\d.eE+-]*/y;

/** Enforces the depth limit before anything is built, and finds out whether the native parser will do. */
function survey(text: string, maxDepth: number): { rounds: boolean } {
  let depth = 0;
  let rounds = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at] as string;
    if (character === '"') {
      at = closingQuote(text, at);
    } else if (character === "{" || character === "[") {
      if (++depth > maxDepth) throw new JsonDepthError(maxDepth);
    } else if (character === "}" || character === "]") {
      depth--;
    } else if (!rounds && character >= "0" && character <= "9") {
      NUMBER_LITERAL.lastIndex = at;
      NUMBER_LITERAL.test(text);
      const end = NUMBER_LITERAL.lastIndex;
      rounds = end - at > 4 && isExact(readNumber(text.slice(at, end)));
      at = end - 1;
    }
  }
  return { rounds };
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    if (error !== HOLDS_EXACT_NUMBER) throw error;
    return write(value, false);
  }
}

/** RFC 8785, except that a number which a double would round keeps all its digits. */
export function canonicalJson(value: unknown): string {
  return write(value, true);
}

/** Indented, for people. */
export function prettyJson(value: unknown, indent = ""): string {
  if (!Array.isArray(value) && !isObject(value)) return stringifyJson(value);
  const inner = `${indent}  `;
  const [opening, closing] = Array.isArray(value) ? "[]" : "{}";
  const lines = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .map(
      ([key, member]) =>
        `\n${inner}${opening === "{" ? `${JSON.stringify(key)}: ` : ""}${prettyJson(member, inner)}`,
    );
  return `${opening}${lines.join(",")}${lines.length > 0 ? `\n${indent}` : ""}${closing}`;
}

function write(value: unknown, canonical: boolean): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if (isExact(value)) return canonical ? new Big(value.text).toString() : value.text;
  if (Array.isArray(value)) return `[${value.map((item) => write(item, canonical)).join(",")}]`;
  const keys = Object.keys(value);
  let members = "";
  for (const key of canonical ? keys.sort() : keys) {
    const member = (value as JsonObject)[key];
    if (member !== undefined)
      members += `${members && ","}${JSON.stringify(key)}:${write(member, canonical)}`;
  }
  return `{${members}}`;
}

/** Replaces scalars (and keys, with `changeKey`), and copies only the containers that hold a change. */
export function mapScalars(
  value: Json,
  change: (scalar: Scalar) => Json,
  changeKey?: (key: string) => string,
): Json {
  if (value === null) return value;
  if (Array.isArray(value)) {
    let copy: Json[] | undefined;
    value.forEach((item, index) => {
      const changed = mapScalars(item, change, changeKey);
      if (changed === item) return;
      copy ??= [...value];
      copy[index] = changed;
    });
    return copy ?? value;
  }
  if (!isObject(value)) return change(value);
  let changes: Map<string, [string, Json]> | undefined;
  for (const key of Object.keys(value)) {
    const member = value[key];
    if (member === undefined) continue;
    const changed = mapScalars(member, change, changeKey);
    const changedKey = changeKey ? changeKey(key) : key;
    if (changed === member && changedKey === key) continue;
    changes ??= new Map();
    changes.set(key, [changedKey, changed]);
  }
  return changes
    ? Object.fromEntries(Object.entries(value).map((entry) => changes.get(entry[0]) ?? entry))
    : value;
}

/** A view for libraries that know only doubles. Never forward it. */
export function approximate(value: Json): Json {
  return mapScalars(value, (scalar) => (isExact(scalar) ? Number(scalar.text) : scalar));
}
