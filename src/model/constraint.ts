import { type Condition, describeCondition, implies, passes } from "./conditions.ts";
import type { Json, Scalar } from "./json.ts";

/** What one argument must be: every condition holds for every value that its name reaches. */
export interface Constraint {
  conditions: Condition[];
  optional?: true;
}

/** `undefined` stands for a missing value. */
export function satisfies(constraint: Constraint, leaf: Json | undefined, nowMs: number): boolean {
  if (leaf === undefined) return constraint.optional === true;
  return constraint.conditions.every((condition) => passes(condition, leaf, nowMs));
}

export function intersectConstraints(left: Constraint, right: Constraint): Constraint {
  // Only a condition of the same kind stands in for another: `under` also marks the argument as a path.
  const unimplied = (conditions: Condition[], by: Condition[]): Condition[] =>
    conditions.filter(
      (condition) => !by.some((other) => other.kind === condition.kind && implies(other, condition)),
    );
  const added = unimplied(right.conditions, left.conditions);
  return {
    conditions: [...unimplied(left.conditions, added), ...added],
    optional: left.optional && right.optional,
  };
}

export function constraintCovers(wide: Constraint, narrow: Constraint): boolean {
  if (narrow.optional && !wide.optional) return false;
  return wide.conditions.every((needed) => narrow.conditions.some((held) => implies(held, needed)));
}

/** All the values that satisfy the constraint, where they can be listed. */
export function listedValues(constraint: Constraint, nowMs: number): Scalar[] | undefined {
  const list = constraint.conditions.find((condition) => condition.kind === "one_of");
  return list?.bound.filter((value) => satisfies(constraint, value, nowMs));
}

export function describeConstraint(constraint: Constraint): string {
  return constraint.conditions.map(describeCondition).join(" and ") || "given";
}
