/** References within one JSON Schema. */
import { asArray, asObject, isObject, type Json, type JsonObject, own } from "./json.ts";

export function resolveRef(root: JsonObject, ref: Json | undefined): Json | undefined {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return undefined;
  let node: Json | undefined = root;
  for (const key of refKeys(ref)) node = Array.isArray(node) ? node[Number(key)] : own(asObject(node), key);
  return node;
}

/** The keys that a reference such as `#/a/b` goes through. */
export function refKeys(ref: string): string[] {
  return ref
    .split("/")
    .slice(1)
    .map((token) => decodeURIComponent(token).replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** A copy of `node` with what it only wraps, by `$ref` or a lone `allOf`, written out in it. */
export function unwrap(root: JsonObject, node: Json | undefined, depth = 0): JsonObject {
  const { $ref, allOf, ...written } = asObject(node);
  const [lone, ...others] = asArray(allOf);
  const target = resolveRef(root, $ref);
  const inner = target ?? (others.length === 0 && !written.properties ? lone : undefined);
  if (inner === undefined || depth > 16) return { ...asObject(node) };
  return { ...unwrap(root, inner, depth + 1), ...written, ...(target && allOf && { allOf }) };
}

/**
 * `edited`, with its own copy of each part of `original` that it refers to, and no other definitions.
 * A reference such as `#/properties/to` would otherwise find that part changed or gone.
 */
export function selfContained(edited: JsonObject, original: JsonObject): JsonObject {
  const names = new Map<Json, string>();
  let refersByName = false;
  const relink = (node: Json): Json => {
    if (Array.isArray(node)) return node.map(relink);
    if (!isObject(node)) return node;
    const copy = Object.fromEntries(
      Object.entries(node).map(([key, value]) => [key, value && relink(value)]),
    );
    if (typeof node.$ref !== "string") return copy;
    const target = resolveRef(original, node.$ref);
    if (target === undefined) {
      refersByName = true;
      return copy;
    }
    if (!names.has(target)) names.set(target, `${node.$ref.replace(/.*\/|\W/g, "")}_${names.size + 1}`);
    return { ...copy, $ref: `#/$defs/${names.get(target)}` };
  };
  const { $defs: _defs, definitions: _definitions, ...body } = edited;
  const schema = relink(body) as JsonObject;
  const $defs: JsonObject = {};
  // The map grows while it is read, as definitions refer to others.
  for (const [target, name] of names) {
    const { $id, $schema, $defs: _inner, definitions, ...definition } = asObject(target);
    $defs[name] = isObject(target) ? relink(definition) : target;
  }
  // An anchor or an id may be in any of the definitions.
  if (refersByName) return { ...edited, $defs: original.$defs, definitions: original.definitions };
  return names.size > 0 ? { ...schema, $defs } : schema;
}
