/** Compiles tools' schemas as they are found in the field: in any dialect, and not always by the book. */
import { createRequire } from "node:module";
import type { Ajv, Options, ValidateFunction } from "ajv";
import { approximate, asArray, asObject, isObject, type Json, type JsonObject, own } from "../model/json.ts";
import { schemaPattern } from "../model/patterns.ts";

const SCHEMA_MAPS = new Set([
  "properties",
  "patternProperties",
  "dependentSchemas",
  "dependencies",
  "$defs",
  "definitions",
]);
const DATA_KEYWORDS = new Set(["enum", "const", "default", "examples", "dependentRequired"]);

const OPTIONS: Options = {
  strict: false,
  logger: false,
  meta: false,
  validateSchema: false,
  validateFormats: false,
  ownProperties: true,
  code: {
    regExp: Object.assign(
      (source: string) => ({
        test: (text: string) => schemaPattern(source).test(text),
        toString: () => source,
      }),
      {
        code: "schemaPattern",
      },
    ),
  },
};

let compiler: Ajv | undefined;

export function compileSchema(schema: JsonObject): ValidateFunction {
  // Loaded at the first call, so that listing tools does not wait for it.
  compiler ??= new (createRequire(import.meta.url)("ajv/dist/2020.js").Ajv2020)(OPTIONS) as Ajv;
  const modern = modernise(approximate(schema)) as JsonObject;
  try {
    return compiler.compile(modern);
  } finally {
    compiler.removeSchema(modern);
  }
}

/** Rewrites older dialects' keywords as 2020-12 has them. */
function modernise(node: Json): Json {
  if (Array.isArray(node)) return node.map(modernise);
  if (!isObject(node)) return node;
  const { $schema: _dialect, $async: _async, id: _id, nullable, ...keywords } = node;
  const schema: JsonObject = Object.fromEntries(
    Object.entries(keywords).map(([keyword, value = null]) => {
      if (DATA_KEYWORDS.has(keyword)) return [keyword, value];
      if (!SCHEMA_MAPS.has(keyword)) return [keyword, modernise(value)];
      return [
        keyword,
        Object.fromEntries(
          Object.entries(asObject(value)).map(([name, inner = true]) => [name, modernise(inner)]),
        ),
      ];
    }),
  );
  if (nullable === true && schema.type) schema.nullable = true;
  if (Array.isArray(schema.items))
    Object.assign(schema, { prefixItems: schema.items, items: schema.additionalItems });
  for (const [exclusive, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (typeof schema[exclusive] === "boolean")
      schema[exclusive] = schema[exclusive] ? schema[bound] : undefined;
  }
  // Generators often mark an argument that has a default as required.
  if (schema.required !== undefined) {
    schema.required = asArray(schema.required).filter(
      (name) => asObject(own(asObject(schema.properties), String(name))).default === undefined,
    );
  }
  return schema;
}
