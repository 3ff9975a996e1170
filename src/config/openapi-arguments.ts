/** Turns a schema of an OpenAPI document into the JSON Schema 2020-12 of one argument of a tool. */
import {
  asArray,
  asObject,
  isObject,
  type Json,
  type JsonObject,
  listOf,
  stringifyJson,
} from "../model/json.ts";
import { type OpenApiDocument, type Part, partOf } from "./openapi-document.ts";

const MOST_CHARACTERS = 1_000_000;
const MOST_DEPTH = 48;

const words = (text: string): Set<string> => new Set(text.split(/\s+/));
const ANNOTATIONS = words("title description default deprecated examples");
const CONSTRAINTS = words(`type enum const format multipleOf minimum maximum exclusiveMinimum exclusiveMaximum
  minLength maxLength pattern minItems maxItems uniqueItems minContains maxContains minProperties maxProperties
  required dependentRequired contentEncoding contentMediaType`);
const ONE_SCHEMA = words(`items contains additionalProperties propertyNames unevaluatedItems
  unevaluatedProperties not if then else`);
const SCHEMA_LISTS = words("allOf anyOf oneOf prefixItems");
const SCHEMA_MAPS = words("properties patternProperties dependentSchemas");

const NONE: ReadonlySet<string> = new Set();

/** References are written out, since many clients cannot follow them. Only recursive ones stay, under `$defs`. */
export function argumentSchema(document: OpenApiDocument, argument: string, part: Part): JsonObject {
  return new Conversion(document, argument, part).result();
}

class Conversion {
  /** The targets of the references that are being written out. */
  readonly #open = new Set<Json | undefined>();
  readonly #recursive = new Map<Json | undefined, { name: string; part: Part }>();
  #characters = 0;

  constructor(
    private readonly document: OpenApiDocument,
    private readonly argument: string,
    private readonly root: Part,
  ) {}

  result(): JsonObject {
    const converted = this.#convert(this.root, 0, NONE);
    const schema = converted === false ? { not: {} } : asObject(converted);
    const $defs: JsonObject = {};
    // The map grows while it is read, as definitions refer to others.
    for (const { name, part } of this.#recursive.values()) $defs[name] = this.#convert(part, 0, NONE);
    return this.#recursive.size > 0 ? { ...schema, $defs } : schema;
  }

  /** `readOnly` names the properties that other schemas of the same object keep out of requests. */
  #convert(part: Part, depth: number, readOnly: ReadonlySet<string>): Json {
    const { value, at } = part;
    this.#spend(16, depth);
    if (typeof value === "boolean") return value;
    if (!isObject(value))
      throw this.document.error(at, "This is not a schema.", "Write a map, such as { type: string }.");
    if (value.$dynamicRef !== undefined)
      throw this.document.error([...at, "$dynamicRef"], "Remit cannot follow $dynamicRef.", "Use $ref.");
    const hidden = new Set([...readOnly, ...this.#readOnlyIn(part)]);
    // In 3.0, what stands beside a reference constrains nothing.
    const annotationsOnly = value.$ref !== undefined && this.document.version === "3.0";
    let schema: JsonObject = {};
    for (const keyword of Object.keys(value)) {
      if (annotationsOnly && !ANNOTATIONS.has(keyword)) continue;
      const converted = this.#keyword(part, keyword, depth + 1, hidden);
      if (converted !== undefined) schema[keyword] = converted;
    }
    withholdProperties(schema, hidden);
    rewriteExclusiveBounds(schema);
    if (value.$ref !== undefined) schema = joined(this.#referred(part, depth + 1, hidden), schema);
    return value.nullable === true ? orNull(schema) : schema;
  }

  /** Undefined for extensions, and for OpenAPI's own keywords, which mean nothing to a client. */
  #keyword(part: Part, keyword: string, depth: number, readOnly: ReadonlySet<string>): Json | undefined {
    const inner = partOf(part, keyword);
    if (ONE_SCHEMA.has(keyword)) return this.#convert(inner, depth, NONE);
    if (SCHEMA_LISTS.has(keyword)) {
      const inherited = keyword === "prefixItems" ? NONE : readOnly;
      return this.document.listed(part, keyword).map((item) => this.#convert(item, depth, inherited));
    }
    if (SCHEMA_MAPS.has(keyword)) {
      return Object.fromEntries(
        Object.keys(asObject(inner.value)).map((name) => {
          this.#spend(name.length, depth);
          const withheld = keyword === "properties" && readOnly.has(name);
          return [name, !withheld && this.#convert(partOf(inner, name), depth, NONE)];
        }),
      );
    }
    if (!ANNOTATIONS.has(keyword) && !CONSTRAINTS.has(keyword)) return undefined;
    if (["required", "examples"].includes(keyword) && !Array.isArray(inner.value)) return undefined;
    this.#spend(keyword.length + stringifyJson(inner.value).length, depth);
    return inner.value;
  }

  #referred(part: Part, depth: number, readOnly: ReadonlySet<string>): Json {
    // Refuses a circle of references with no schema in it.
    this.document.follow(part);
    const target = this.document.target(part);
    if (this.#open.has(target.value) && !this.#recursive.has(target.value)) {
      const name = `${String(target.at.at(-1)).replace(/\W/g, "")}_${this.#recursive.size + 1}`;
      this.#recursive.set(target.value, { name, part: target });
    }
    const defined = this.#recursive.get(target.value);
    if (defined) {
      const argument = encodeURIComponent(this.argument.replaceAll("~", "~0").replaceAll("/", "~1"));
      return { $ref: `#/properties/${argument}/$defs/${defined.name}` };
    }
    this.#open.add(target.value);
    const schema = this.#convert(target, depth, readOnly);
    this.#open.delete(target.value);
    return schema;
  }

  #readOnlyIn(part: Part): string[] {
    return branchesOf(this.document, part, ["allOf"]).flatMap((branch) => {
      const properties = partOf(branch, "properties");
      return Object.keys(asObject(properties.value)).filter((name) => {
        const property = partOf(properties, name);
        const isMarked = ({ value }: Part): boolean => asObject(value).readOnly === true;
        return isMarked(property) || branchesOf(this.document, property, ["allOf"]).some(isMarked);
      });
    });
  }

  #spend(characters: number, depth: number): void {
    this.#characters += characters;
    if (depth <= MOST_DEPTH && this.#characters <= MOST_CHARACTERS) return;
    const excess =
      depth > MOST_DEPTH ? `is nested more than ${MOST_DEPTH} deep` : `passes ${MOST_CHARACTERS} characters`;
    throw this.document.error(
      this.root.at,
      `With its references written out, the schema of "${this.argument}" ${excess}.`,
      "Give the tool a `request` of its own, with only the fields that agents need.",
    );
  }
}

/** `part`, and every schema that it takes in by reference or under one of `keywords`. */
export function branchesOf(document: OpenApiDocument, part: Part, keywords: string[]): Part[] {
  const branches = new Map([[part.value, part]]);
  for (const branch of branches.values()) {
    const inner = keywords.flatMap((keyword) => document.listed(branch, keyword));
    if (asObject(branch.value).$ref !== undefined) inner.push(document.target(branch));
    for (const each of inner) if (!branches.has(each.value)) branches.set(each.value, each);
  }
  return [...branches.values()];
}

/** The gateway refuses a key that is not named, unless the object takes any key: there it stays, as `false`. */
function withholdProperties(schema: JsonObject, names: ReadonlySet<string>): void {
  if (schema.required) schema.required = asArray(schema.required).filter((name) => !names.has(String(name)));
  const kept = Object.entries(asObject(schema.properties)).filter(([name]) => !names.has(name));
  const open = schema.additionalProperties || schema.unevaluatedProperties || schema.patternProperties;
  if (kept.length > 0 && !open) schema.properties = Object.fromEntries(kept);
}

function rewriteExclusiveBounds(schema: JsonObject): void {
  for (const [exclusive, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (schema[exclusive] === true && schema[bound] !== undefined) {
      schema[exclusive] = schema[bound];
      delete schema[bound];
    } else if (typeof schema[exclusive] === "boolean") delete schema[exclusive];
  }
}

function joined(target: Json, beside: JsonObject): JsonObject {
  if (isObject(target) && Object.keys(beside).every((keyword) => ANNOTATIONS.has(keyword)))
    return { ...target, ...beside };
  return { ...beside, allOf: [target, ...asArray(beside.allOf)] };
}

function orNull(schema: JsonObject): JsonObject {
  const composed = ["$ref", "allOf", "anyOf", "oneOf", "const"].some((keyword) => keyword in schema);
  if (composed) return { anyOf: [schema, { type: "null" }] };
  return {
    ...schema,
    ...(schema.type && { type: [...new Set([...listOf(schema.type), "null"])] }),
    ...(schema.enum && { enum: [...new Set([...asArray(schema.enum), null])] }),
  };
}
