/** `fields`, applied to a value and to the schema that describes it. */
import { asArray, asObject, isObject, type Json, type JsonObject } from "../model/json.ts";
import { selfContained, unwrap } from "../model/schema-refs.ts";

/** What remains of the field names inside `key`: all of it (true), some names, or nothing. */
function inside(fields: string[], key: string): true | string[] {
  return (
    fields.includes(key) ||
    fields.filter((field) => field.startsWith(`${key}.`)).map((field) => field.slice(key.length + 1))
  );
}

function pickMembers(
  object: JsonObject,
  fields: string[],
  pickInside: (member: Json, fields: string[]) => Json | undefined,
): JsonObject {
  return Object.fromEntries(
    Object.entries(object).flatMap(([key, member = null]) => {
      const rest = inside(fields, key);
      const picked = rest === true ? member : rest.length > 0 ? pickInside(member, rest) : undefined;
      return picked === undefined ? [] : [[key, picked]];
    }),
  );
}

/** Undefined for a value that has no fields. */
export function pickFields(value: Json, fields: string[]): Json | undefined {
  if (Array.isArray(value))
    return value.map((item) => pickFields(item, fields)).filter((item) => item !== undefined);
  return isObject(value) ? pickMembers(value, fields, pickFields) : value === null ? null : undefined;
}

/** A schema that every filtered result meets, and that names no withheld field. */
export function pickSchema(root: JsonObject, fields: string[]): JsonObject {
  const pick = (node: Json, names: string[], depth = 0): JsonObject => {
    const schema = unwrap(root, node);
    const { type, title, description, items, properties, required } = schema;
    const alternatives = asArray(schema.anyOf ?? schema.oneOf);
    const deeper = (inner: Json): JsonObject => (depth < 8 ? pick(inner, names, depth + 1) : {});
    return {
      type,
      title,
      description,
      anyOf: alternatives.length > 0 ? alternatives.map(deeper) : undefined,
      items: isObject(items) && !schema.prefixItems ? deeper(items) : undefined,
      properties: properties && pickMembers(asObject(properties), names, pick),
      required: required && asArray(required).filter((key) => inside(names, String(key)) === true),
    };
  };
  return selfContained(pick(root, fields), root);
}

/** The value without the named fields. A scalar where an object belongs could hold one in another spelling, and goes too. */
export function omitFields(value: Json, fields: string[]): Json | undefined {
  if (fields.length === 0 || value === null) return value;
  if (Array.isArray(value))
    return value.map((item) => omitFields(item, fields)).filter((item) => item !== undefined);
  if (!isObject(value)) return undefined;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, member = null]) => {
      const rest = inside(fields, key);
      const kept = rest === true ? undefined : omitFields(member, rest);
      return kept === undefined ? [] : [[key, kept]];
    }),
  );
}
