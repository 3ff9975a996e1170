/** Whether a constraint can ever match an argument that the tool's schema accepts. */
import type { Condition } from "../model/conditions.ts";
import { type Constraint, describeConstraint, listedValues } from "../model/constraint.ts";
import {
  canonicalJson,
  compareNumbers,
  isNumeric,
  type Numeric,
  type Scalar,
  stringifyJson,
} from "../model/json.ts";
import type { Shape } from "../model/shape.ts";
import { listSome, shorten } from "../model/text.ts";
import { BindingError } from "./bind-constraint.ts";

export type ScalarType = "string" | "number" | "boolean";

export const CONDITION_FIX = "Choose another condition: min and max are for numbers, the others for text.";

export function typeOfScalar(value: Scalar): ScalarType {
  return isNumeric(value) ? "number" : (typeof value as ScalarType);
}

/** `subject` says what has the type, for the message. Without `fix`, it is taken for a written value. */
export function checkType(shape: Shape, type: ScalarType, subject: string, fix?: string): void {
  const { layers } = shape;
  if (layers.some(({ types }) => !types || types.has(type) || (type === "number" && types.has("integer"))))
    return;
  const wanted = [...new Set(layers.flatMap(({ types = [] }) => [...types]))].filter(
    (name) => name !== "array" && name !== "null",
  );
  const rewrite = wanted.includes("string")
    ? "Put it in quotes."
    : `Give a value of type ${wanted[0]}, without quotes.`;
  throw new BindingError(
    `the tool takes ${wanted.join(" or ")} here, but ${subject} is a ${type}`,
    wanted.includes("object") ? "Name one of its members, as in argument.member." : (fix ?? rewrite),
  );
}

export function checkTypes({ conditions }: Constraint, shape: Shape): void {
  for (const condition of conditions) {
    if (condition.kind === "unbound") continue;
    if (condition.kind !== "one_of") {
      checkType(
        shape,
        condition.kind === "min" || condition.kind === "max" ? "number" : "string",
        "what the condition takes",
        CONDITION_FIX,
      );
      continue;
    }
    const samples = new Map(condition.bound.map((value) => [typeOfScalar(value), value]));
    for (const [type, value] of samples)
      checkType(shape, type, `the value ${shorten(stringifyJson(value), 60)}`);
  }
}

/** For what a person wrote, where a constraint that nothing satisfies is a slip. */
export function checkSatisfiable(constraint: Constraint, shape: Shape | undefined): void {
  const values = listedValues(constraint, 0);
  if (values?.length === 0 || isEmptyRange(constraint.conditions)) {
    throw new BindingError(
      `nothing is ${describeConstraint(constraint)}`,
      "Widen or remove one of the conditions.",
    );
  }
  const choices = shape?.layers.at(-1)?.choices?.map(canonicalJson);
  const stray = choices && values?.map(canonicalJson).find((value) => !choices.includes(value));
  if (choices && stray)
    throw new BindingError(`the tool never accepts ${stray}`, `Choose from: ${listSome(choices)}.`);
}

function isEmptyRange(conditions: Condition[]): boolean {
  const boundOf = (...kinds: string[]): Numeric | undefined =>
    conditions.find(({ kind }) => kinds.includes(kind))?.bound as Numeric | undefined;
  const [low, high] = [boundOf("min", "not_before"), boundOf("max", "not_after")];
  return low !== undefined && high !== undefined && compareNumbers(low, high) > 0;
}
