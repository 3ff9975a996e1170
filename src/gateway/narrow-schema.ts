/** A tool's input schema with the permit written into it, so that a model gets its arguments right the first time. */
import { type Constraint, describeConstraint, listedValues, satisfies } from "../model/constraint.ts";
import { isWithinName, joinName } from "../model/dotted.ts";
import {
  asArray,
  asObject,
  canonicalJson,
  compareNumbers,
  isNumeric,
  isObject,
  type Json,
  type JsonObject,
  listOf,
  own,
} from "../model/json.ts";
import { selfContained, unwrap } from "../model/schema-refs.ts";
import type { Permit } from "../model/scope.ts";

/** A longer list would crowd the model's context. It is enforced all the same. */
const MOST_LISTED_VALUES = 200;

export function narrowSchema(root: JsonObject, { args = {}, only = {} }: Permit, nowMs: number): JsonObject {
  const names = [...Object.keys(args), ...Object.keys(only)];
  const touches = (name: string): boolean => name === "" || names.some((other) => isWithinName(other, name));
  const isMandatory = (name: string): boolean =>
    Object.entries(args).some(([other, { optional }]) => !optional && isWithinName(other, name));

  const narrow = (node: Json | undefined, name: string, depth: number): JsonObject => {
    if (depth > 16) return asObject(node);
    const schema = unwrap(root, node);
    const constraint = own(args, name);
    if (isMandatory(name)) dropNull(schema);
    const types = listOf(schema.type ?? []);
    if (constraint && types.includes("array") && types.length > 1) {
      const anyOf = types.map((type) => narrow({ ...schema, type, description: undefined }, name, depth + 1));
      return { description: schema.description, anyOf };
    }
    for (const keyword of ["anyOf", "oneOf"]) {
      if (schema[keyword])
        schema[keyword] = asArray(schema[keyword]).map((alternative) => narrow(alternative, name, depth + 1));
    }
    if (types.includes("null") && types.length === 1) return schema;
    if (types.includes("array")) {
      schema.items = narrow(schema.items, name, depth + 1);
      if (isMandatory(name)) schema.minItems ||= 1;
    } else if (constraint && !schema.anyOf && !schema.oneOf) {
      return narrowValue(schema, constraint, nowMs);
    }
    if (!isObject(schema.properties)) return schema;

    const allowed = own(only, name);
    const kept = Object.entries(schema.properties).filter(([key]) => {
      const held = own(args, joinName(name, key));
      return (allowed?.includes(key) ?? true) && !(held && listedValues(held, nowMs)?.length === 0);
    });
    const required = [
      ...asArray(schema.required),
      ...kept.map(([key]) => key).filter((key) => isMandatory(joinName(name, key))),
    ];
    return {
      ...schema,
      properties: Object.fromEntries(
        kept.map(([key, member]) => [
          key,
          touches(joinName(name, key)) ? narrow(member, joinName(name, key), 0) : member,
        ]),
      ),
      ...(required.length > 0 && { required: [...new Set(required)] }),
      ...(allowed &&
        schema.additionalProperties &&
        allowed.every((key) => own(asObject(schema.properties), key)) && { additionalProperties: false }),
    };
  };
  return names.length > 0 ? selfContained(narrow(root, "", 0), root) : root;
}

/** Null counts as missing, so an argument that must be given cannot be null. */
function dropNull(schema: JsonObject): void {
  for (const keyword of ["type", "anyOf", "oneOf"]) {
    const rest = asArray(schema[keyword]).filter((entry) => (asObject(entry).type ?? entry) !== "null");
    if (rest.length > 0) schema[keyword] = rest;
  }
}

/** The values that the tool's own schema allows too, and null where it stands for leaving the argument out. */
function choicesOf(schema: JsonObject, values: Json[], { optional }: Constraint): Json[] {
  const choices = optional && listOf(schema.type).includes("null") ? [...values, null] : values;
  const offered = new Set(asArray(schema.enum).map(canonicalJson));
  const common = choices.filter((value) => offered.has(canonicalJson(value)));
  return common.length > 0 ? common : choices;
}

function narrowValue(schema: JsonObject, constraint: Constraint, nowMs: number): JsonObject {
  const narrowed = { ...schema };
  if (schema.default !== undefined && !satisfies(constraint, schema.default ?? undefined, nowMs))
    narrowed.default = undefined;
  const values = listedValues(constraint, nowMs);
  if (values && values.length <= MOST_LISTED_VALUES)
    return { ...narrowed, enum: choicesOf(schema, values, constraint) };

  for (const { kind, bound } of constraint.conditions) {
    if (kind !== "min" && kind !== "max") continue;
    const [keyword, tighter] = kind === "min" ? ["minimum", 1] : ["maximum", -1];
    const held = narrowed[keyword];
    if (!isNumeric(held) || compareNumbers(bound, held) === tighter) narrowed[keyword] = bound;
  }
  const note = `In this step it must be ${describeConstraint(constraint)}.`;
  return { ...narrowed, description: schema.description ? `${schema.description} ${note}` : note };
}
