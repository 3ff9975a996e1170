/** From PostgreSQL's text to JSON. What a double or a Date would round stays text, as PostgreSQL wrote it. */
import pg from "pg";
import { type Json, parseJson } from "../../model/json.ts";

export type Reader = (text: string, maxDepth: number) => Json;

const asText: Reader = (text) => text;
const asBoolean: Reader = (text) => text === "t";
const asNumber: Reader = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);

const asJson: Reader = (text, maxDepth) => {
  try {
    return parseJson(text, maxDepth);
  } catch {
    // It is nested too deeply to relay as a value.
    return text;
  }
};

const TEXT_ARRAY: number = 1009;
const splitArray: (text: string) => Json = pg.types.getTypeParser(TEXT_ARRAY);

function arrayOf(read: Reader): Reader {
  const each = (item: Json, maxDepth: number): Json => {
    if (Array.isArray(item)) return item.map((inner) => each(inner, maxDepth));
    return typeof item === "string" ? read(item, maxDepth) : item;
  };
  return (text, maxDepth) => each(splitArray(text), maxDepth);
}

const TYPES = {
  bool: { oid: 16, array: 1000, read: asBoolean },
  int2: { oid: 21, array: 1005, read: asNumber },
  int4: { oid: 23, array: 1007, read: asNumber },
  oid: { oid: 26, array: 1028, read: asNumber },
  float4: { oid: 700, array: 1021, read: asNumber },
  float8: { oid: 701, array: 1022, read: asNumber },
  json: { oid: 114, array: 199, read: asJson },
  jsonb: { oid: 3802, array: 3807, read: asJson },
  int8: { oid: 20, array: 1016, read: asText },
  numeric: { oid: 1700, array: 1231, read: asText },
  name: { oid: 19, array: 1003, read: asText },
  text: { oid: 25, array: TEXT_ARRAY, read: asText },
  bpchar: { oid: 1042, array: 1014, read: asText },
  varchar: { oid: 1043, array: 1015, read: asText },
  date: { oid: 1082, array: 1182, read: asText },
  timestamp: { oid: 1114, array: 1115, read: asText },
  timestamptz: { oid: 1184, array: 1185, read: asText },
  uuid: { oid: 2950, array: 2951, read: asText },
};

const READERS = new Map<number, Reader>(
  Object.values(TYPES).flatMap(({ oid, array, read }) => [
    [oid, read],
    [array, arrayOf(read)],
  ]),
);

export function readerOf(typeOid: number): Reader {
  return READERS.get(typeOid) ?? asText;
}

/** The text of an array, to pass as a parameter. */
export function arrayText(items: readonly unknown[]): string {
  return `{${items.map((item) => `"${String(item).replace(/["\\]/g, "\\$&")}"`).join(",")}}`;
}
