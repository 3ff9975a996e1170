/** What a JSON Schema says about names and types, whatever its dialect. Ajv judges the values. */
import { joinName } from "./dotted.ts";
import { asArray, asObject, isObject, type Json, type JsonObject, listOf, own } from "./json.ts";
import { schemaPattern } from "./patterns.ts";
import { resolveRef } from "./schema-refs.ts";

/** The subschemas that can apply at one place in a value. */
export class Shape {
  readonly names: string[];
  /** Undefined where the schema leaves the type open. */
  readonly types: ReadonlySet<string> | undefined;
  readonly #root: JsonObject;
  readonly #nodes: Json[];
  readonly #branches: JsonObject[];
  readonly #members = new Map<string, Shape>();
  #items: Shape | undefined;
  #others: Shape | null | undefined;

  constructor(root: JsonObject, nodes: Json[] = [root]) {
    this.#root = root;
    this.#nodes = nodes;
    this.#branches = flatten(root, nodes);
    this.names = [
      ...new Set(
        this.#branches.flatMap((branch) => [
          ...Object.keys(asObject(branch.properties)),
          ...requiredIn(branch),
        ]),
      ),
    ];
    const types = this.#branches.flatMap((branch) => listOf(branch.type ?? []).map(String));
    this.types = types.length > 0 ? new Set(types) : undefined;
  }

  get items(): Shape {
    this.#items ??= this.#child((branch) => [...listOf(branch.items ?? []), ...asArray(branch.prefixItems)]);
    return this.#items;
  }

  /** The shapes that a dotted name sees here: this one and, through arrays, their elements. */
  get layers(): Shape[] {
    const layers: Shape[] = [this];
    for (let shape: Shape = this; shape.types?.has("array") && layers.length < 8; shape = shape.items) {
      layers.push(shape.items);
    }
    return layers;
  }

  /** The keys that every object here must have. */
  get required(): string[] {
    return this.#nodes.flatMap((node) => alwaysRequired(this.#root, node, new Set()));
  }

  /** The values that the schema lists, if each of its alternatives has such a list. */
  get choices(): Json[] | undefined {
    const typed = this.#branches.filter((branch) => branch.type !== undefined && branch.type !== "null");
    const listed = typed.length > 0 && typed.every((branch) => Array.isArray(branch.enum));
    return listed ? this.#branches.flatMap((branch) => asArray(branch.enum)) : undefined;
  }

  /** The shape under a key, or undefined if the schema neither names it nor expressly allows others. */
  member(key: string): Shape | undefined {
    let member = this.#members.get(key);
    if (member) return member;
    if (!this.names.includes(key)) return this.#patterned(key) ?? this.#unnamed();
    member = this.#child((branch) => [own(asObject(branch.properties), key) ?? []].flat());
    this.#members.set(key, member);
    return member;
  }

  /** The shape that a dotted name reaches. */
  at(name: string): Shape | undefined {
    if (name === "") return this;
    for (const layer of this.layers) {
      if (layer.types && !layer.types.has("object")) continue;
      const dot = layer.names.includes(name) ? -1 : name.indexOf(".");
      const found =
        dot === -1 ? layer.member(name) : layer.member(name.slice(0, dot))?.at(name.slice(dot + 1));
      if (found) return found;
    }
    return undefined;
  }

  /** The dotted name of the first key in `value` that the schema does not allow. */
  findUnnamedKey(value: Json | undefined): string | undefined {
    if (Array.isArray(value)) {
      for (const item of value) {
        const found = this.items.findUnnamedKey(item);
        if (found !== undefined) return found;
      }
    } else if (isObject(value)) {
      for (const key of Object.keys(value)) {
        const member = this.member(key);
        if (!member) return key;
        const found = member.findUnnamedKey(value[key]);
        if (found !== undefined) return joinName(key, found);
      }
    }
    return undefined;
  }

  #unnamed(): Shape | undefined {
    if (this.#others === undefined) {
      const others = (branch: JsonObject): Json[] =>
        [branch.additionalProperties ?? false, branch.unevaluatedProperties ?? false].filter(Boolean);
      // An inner object that names no key at all is a free-form map; refusing its keys would leave nothing.
      const freeForm =
        this.names.length === 0 && this.#keyPatterns.length === 0 && this.#nodes[0] !== this.#root;
      const open = freeForm || this.#branches.some((branch) => others(branch).length > 0);
      this.#others = open ? this.#child(others) : null;
    }
    return this.#others ?? undefined;
  }

  get #keyPatterns(): [string, Json | undefined][] {
    return this.#branches.flatMap((branch) => Object.entries(asObject(branch.patternProperties)));
  }

  #patterned(key: string): Shape | undefined {
    const schemas = this.#keyPatterns.flatMap(([source, schema]) =>
      schema && schemaPattern(source).test(key) ? [schema] : [],
    );
    return schemas.length > 0 ? new Shape(this.#root, schemas) : undefined;
  }

  #child(select: (branch: JsonObject) => Json[]): Shape {
    return this.#branches.length === 0 ? this : new Shape(this.#root, this.#branches.flatMap(select));
  }
}

function requiredIn(node: JsonObject): string[] {
  return asArray(node.required).map(String);
}

function flatten(root: JsonObject, nodes: (Json | undefined)[]): JsonObject[] {
  const branches = new Set(nodes.filter(isObject));
  for (const branch of branches) {
    const inner = [
      resolveRef(root, branch.$ref),
      branch.then,
      branch.else,
      ...[branch.allOf, branch.anyOf, branch.oneOf].flatMap(asArray),
      ...Object.values(asObject(branch.dependentSchemas)),
    ];
    for (const node of inner.filter(isObject)) branches.add(node);
  }
  return [...branches];
}

function alwaysRequired(root: JsonObject, node: Json | undefined, seen: Set<Json>): string[] {
  if (!isObject(node) || seen.has(node)) return [];
  seen.add(node);
  const inner = (child: Json | undefined): string[] => alwaysRequired(root, child, seen);
  const [first = [], ...others] = [node.anyOf, node.oneOf]
    .flatMap(asArray)
    .filter((alternative) => listOf(asObject(alternative).type ?? "object").includes("object"))
    .map(inner);
  return [
    ...requiredIn(node),
    ...[resolveRef(root, node.$ref), ...asArray(node.allOf)].flatMap(inner),
    ...first.filter((key) => others.every((keys) => keys.includes(key))),
  ];
}
