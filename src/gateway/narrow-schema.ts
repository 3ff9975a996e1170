/** A tool's input schema with the permit written into it, so that a model gets its arguments right the first time. */
import { type Constraint, describeConstraint, listedValues, satisfies } from "../model/constraint.ts";
import { isWithinName, joinName } from "../model/dotted.ts";
import {
  asArray,
  asObject,
  compareNumbers,
  isNumeric,
  isObject,
  type Json,
  type JsonObject,
  listOf,
  own,
} from "../model/json.ts";
import type { Permit } from "../model/scope.ts";
import { resolveRef } from "../model/shape.ts";

/** A longer list would crowd the model's context. It is enforced all the same. */
const MOST_LISTED_VALUES = 200;

export function narrowSchema(root: JsonObject, { args = {}, only = {} }: Permit, nowMs: number): JsonObject {
  const names = [...Object.keys(args), ...Object.keys(only)];
  const touches = (name: string): boolean => name === "" || names.some((other) => isWithinName(other, name));
  const isMandatory = (name: string): boolean =>
    Object.entries(args).some(([other, { optional }]) => !optional && isWithinName(other, name));

  const narrow = (node: Json | undefined, name: string, depth: number): JsonObject => {
    const { $ref, ...written } = asObject(node);
    if (depth > 16) return asObject(node);
    const schema = { ...asObject(resolveRef(root, $ref)), ...written };
    const constraint = own(args, name);
    const types = listOf(schema.type ?? []);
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
  return names.length > 0 ? narrow(root, "", 0) : root;
}

function narrowValue(schema: JsonObject, constraint: Constraint, nowMs: number): JsonObject {
  const narrowed = { ...schema };
  if (schema.default !== undefined && !satisfies(constraint, schema.default ?? undefined, nowMs))
    narrowed.default = undefined;
  const values = listedValues(constraint, nowMs);
  if (values && values.length <= MOST_LISTED_VALUES) return { ...narrowed, enum: values };

  for (const { kind, bound } of constraint.conditions) {
    if (kind !== "min" && kind !== "max") continue;
    const [keyword, tighter] = kind === "min" ? ["minimum", 1] : ["maximum", -1];
    const held = narrowed[keyword];
    if (!isNumeric(held) || compareNumbers(bound, held) === tighter) narrowed[keyword] = bound;
  }
  const note = `In this step it must be ${describeConstraint(constraint)}.`;
  return { ...narrowed, description: schema.description ? `${schema.description} ${note}` : note };
}
