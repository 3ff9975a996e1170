/** Values that a tool's pinned schema takes. Candidates are guessed, and the schema's validator judges them. */
import type { ValidateFunction } from "ajv";
import RandExp from "randexp";
import { compileSchema } from "../../gateway/schema-compiler.ts";
import { isWithinName, joinName } from "../../model/dotted.ts";
import { approximate, asArray, asObject, type Json, type JsonObject, listOf, own } from "../../model/json.ts";
import { Refusal } from "../../model/refusal.ts";
import { fillPath, fillQuery } from "../../model/request-path.ts";
import { selfContained, unwrap } from "../../model/schema-refs.ts";
import type { Tool } from "../../policy/catalog.ts";

/** By dotted name. A value stands for each element of an array. */
export type Leaves = ReadonlyMap<string, Json>;

const MOST_DEPTH = 12;
const PLAIN: Json[] = ["1", 1, "drill", 2, "drill-2", true, false];

const validators = new WeakMap<Tool, Map<string, ValidateFunction>>();

export function textsMatching(pattern: string): string[] {
  return [0, 1].flatMap((offset) => {
    try {
      const generator = new RandExp(pattern);
      generator.randInt = (from, to) => Math.min(from + offset, to);
      return generator.gen();
    } catch {
      // RE2 has syntax that JavaScript lacks.
      return [];
    }
  });
}

/** Whether the schema takes the value under that name, or, for `""`, as the whole arguments. */
export function takes(tool: Tool, name: string, value: Json): boolean {
  const byName = validators.get(tool) ?? new Map<string, ValidateFunction>();
  validators.set(tool, byName);
  try {
    const root = rootOf(tool);
    if (!byName.has(name))
      byName.set(name, compileSchema(name ? selfContained(nodeAt(root, root, name), root) : root));
    return byName.get(name)?.(approximate(value)) === true;
  } catch {
    // The gateway refuses every call of a tool whose schema does not compile.
    return false;
  }
}

/** Those of `preferred` that fit, then others. */
export function valuesAt(tool: Tool, name: string, preferred: Json[] = []): Json[] {
  const root = rootOf(tool);
  const guesses = guessesFor(root, nodeAt(root, root, name), name, new Map(), 0);
  return [...preferred, ...guesses].filter((value) => takes(tool, name, value));
}

/** The leaves, and whatever else the schema requires. Undefined if the schema does not take that. */
export function argumentsWith(tool: Tool, leaves: Leaves): JsonObject | undefined {
  const root = rootOf(tool);
  const args = objectFor(root, resolved(root, root), "", leaves, 0);
  return takes(tool, "", args) && fitsRequest(tool, args) ? args : undefined;
}

/** An HTTP operation also refuses what its URL could not carry. */
function fitsRequest({ spec: { request } }: Tool, args: JsonObject): boolean {
  try {
    if (request) for (const fill of [fillPath, fillQuery]) fill(request, args);
    return true;
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

function rootOf({ definition }: Tool): JsonObject {
  return asObject(definition?.inputSchema);
}

/** With the first of its alternatives that is not null. */
function resolved(root: JsonObject, node: Json | undefined): JsonObject {
  const { anyOf, oneOf, ...rest } = unwrap(root, node);
  const [first] = asArray(anyOf ?? oneOf).filter((branch) => asObject(branch).type !== "null");
  return first === undefined ? rest : { ...rest, ...unwrap(root, first) };
}

function typeOf({ type, properties }: JsonObject): Json | undefined {
  return listOf(type ?? []).find((name) => name !== "null") ?? (properties && "object");
}

function nodeAt(root: JsonObject, from: Json | undefined, name: string, depth = 0): JsonObject {
  const node = resolved(root, from);
  if (typeOf(node) === "array" && depth < MOST_DEPTH) return nodeAt(root, node.items, name, depth + 1);
  if (name === "") return node;
  const key = keyIn(node, name);
  return nodeAt(root, memberOf(node, key), name.slice(key.length + 1));
}

function keyIn({ properties }: JsonObject, name: string): string {
  return Object.hasOwn(asObject(properties), name) ? name : (name.split(".")[0] as string);
}

function memberOf({ properties, additionalProperties }: JsonObject, key: string): Json | undefined {
  return own(asObject(properties), key) ?? additionalProperties;
}

function objectFor(
  root: JsonObject,
  node: JsonObject,
  name: string,
  leaves: Leaves,
  depth: number,
): JsonObject {
  const inside = [...leaves.keys()].filter(
    (leaf) => name === "" || (leaf !== name && isWithinName(leaf, name)),
  );
  const keys = new Set([
    ...asArray(node.required).map(String),
    ...inside.map((leaf) => keyIn(node, leaf.slice(name === "" ? 0 : name.length + 1))),
  ]);
  const memberValue = (key: string): Json | undefined =>
    guessesFor(root, resolved(root, memberOf(node, key)), joinName(name, key), leaves, depth + 1)[0];
  return Object.fromEntries([...keys].map((key) => [key, memberValue(key)]));
}

/** The likeliest first. */
function guessesFor(root: JsonObject, node: JsonObject, name: string, leaves: Leaves, depth: number): Json[] {
  if (depth > MOST_DEPTH) return [];
  const type = typeOf(node);
  if (type === "array") {
    const [item = null] = guessesFor(root, resolved(root, node.items), name, leaves, depth + 1);
    return [Array.from({ length: Math.min(Number(node.minItems) || 1, 100) }, () => item)];
  }
  if (leaves.has(name)) return [leaves.get(name) as Json];
  if (type === "object" || [...leaves.keys()].some((leaf) => isWithinName(leaf, name)))
    return [objectFor(root, node, name, leaves, depth)];
  if (node.const !== undefined) return [node.const];
  if (node.enum) return asArray(node.enum);
  if (type === "boolean") return [false, true];
  if (type === "number" || type === "integer") {
    const least = Math.max(Number(node.minimum ?? 1), Number(node.exclusiveMinimum ?? 0) + 1, 1);
    const first = Math.min(least, Number(node.maximum ?? Infinity));
    return [first, first + 1];
  }
  const length = Math.min(Number(node.minLength) || 1, 10_000);
  const texts =
    typeof node.pattern === "string" ? textsMatching(node.pattern) : ["1".repeat(length), "2".repeat(length)];
  return [...texts, ...asArray(node.examples), ...PLAIN];
}
