/** A program's values as JSON that the program can no longer change. */
import { ExactNumber, type Json, JsonDepthError, type JsonObject, readNumber } from "./json.ts";

const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
/** The most that `limits.json_depth` can be. It also stops a value that contains itself. */
const MOST_DEPTH = 1000;

/** A deep copy. A `bigint` keeps its digits, and what JSON would silently drop or turn into `null` throws. */
export function toJson(value: unknown, depth = 0): Json {
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (typeof value === "bigint" || value instanceof ExactNumber) {
    const text = `${value}`;
    if (NUMBER.test(text)) return readNumber(text);
  }
  if (typeof value !== "object" || value instanceof ExactNumber)
    throw new TypeError(`${typeof value === "function" ? "A function" : String(value)} is not a JSON value.`);
  if (depth >= MOST_DEPTH) throw new JsonDepthError(MOST_DEPTH);
  if (Array.isArray(value)) return Array.from(value, (item) => toJson(item, depth + 1));
  if ("toJSON" in value && typeof value.toJSON === "function") return toJson(value.toJSON(), depth + 1);
  if (Symbol.iterator in value) throw new TypeError(`A ${value.constructor.name} is not a JSON value.`);
  // Spreading reads each getter once, and keeps a key named `__proto__` as data.
  const copy: Record<string, unknown> = { ...value };
  for (const key of Object.keys(copy)) {
    if (copy[key] === undefined) delete copy[key];
    else copy[key] = toJson(copy[key], depth + 1);
  }
  return copy as JsonObject;
}
