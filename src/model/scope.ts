/**
 * The scope algebra. Its laws, which the property tests hold it to:
 * `intersect` admits exactly what both sides admit, and `covers` says yes only when it can prove it.
 */

import { type ApprovalRule, isAtLeastAsStrict } from "./approval.ts";
import { type Confinement, findUnconfined } from "./confinement.ts";
import {
  type Constraint,
  constraintCovers,
  describeConstraint,
  intersectConstraints,
  satisfies,
} from "./constraint.ts";
import { isWithinName, joinName, leavesAt, presentAt } from "./dotted.ts";
import { canonicalJson, isObject, type JsonObject, own } from "./json.ts";
import { Refusal } from "./refusal.ts";
import { allowsTable } from "./tables.ts";
import { shorten } from "./text.ts";

/** What may be done with one tool. It is JSON, and travels in tokens as it is. */
export interface Permit extends Confinement {
  tool: string;
  /** Counted from the grant's issue. */
  ttl_ms: number;
  args?: Record<string, Constraint>;
  /** The only keys that may appear in the arguments (`""`) or in an object within them. */
  only?: Record<string, string[]>;
  fields?: string[];
  /** What a query may read: `schema.table` or `schema.*`. */
  tables?: string[];
  rows?: number;
  bytes?: number;
  /** The most rows that the database may expect a query to scan. */
  scan?: number;
  calls?: number;
  /** Each rule must be met. */
  approval?: ApprovalRule[];
  preview_only?: true;
  /** The call must be one of these plans. */
  plans?: string[];
}

export type Scope = ReadonlyMap<string, Permit>;

export interface Call {
  tool: string;
  args: JsonObject;
  nowMs: number;
  /** Time since the grant was issued. */
  ageMs: number;
}

export interface Violation {
  argument: string;
  /** Completes "… must be". */
  expected: string;
}

const COUNTS = ["ttl_ms", "rows", "bytes", "scan", "calls"] as const;

export function scopeOf(permits: Iterable<Permit>): Scope {
  return new Map(Array.from(permits, (permit) => [permit.tool, permit]));
}

export function isCurrent(permit: Permit, ageMs: number): boolean {
  return ageMs < permit.ttl_ms;
}

export function admits(scope: Scope, call: Call): boolean {
  const permit = scope.get(call.tool);
  return (
    permit !== undefined && isCurrent(permit, call.ageMs) && !findViolation(permit, call.args, call.nowMs)
  );
}

export function findViolation(permit: Permit, args: JsonObject, nowMs: number): Violation | undefined {
  for (const argument in permit.args) {
    const constraint = permit.args[argument] as Constraint;
    if (!leavesAt(args, argument).every((leaf) => satisfies(constraint, leaf, nowMs))) {
      return { argument, expected: describeConstraint(constraint) };
    }
  }
  for (const parent in permit.only) {
    const allowed = permit.only[parent] as string[];
    for (const object of presentAt(args, parent).filter(isObject)) {
      const extra = Object.keys(object).find((key) => !allowed.includes(key));
      if (extra !== undefined)
        return { argument: joinName(parent, shorten(extra, 64)), expected: "left out" };
    }
  }
  return undefined;
}

export function checkScope(permit: Permit, args: JsonObject, nowMs: number): void {
  const violation = findViolation(permit, args, nowMs);
  if (!violation) return;
  const { argument, expected } = violation;
  throw new Refusal("argument_not_allowed", `in this step, ${argument} must be ${expected}.`, { argument });
}

export function intersect(left: Scope, right: Scope): Scope {
  return scopeOf(
    [...left.values()].flatMap((permit) => {
      const other = right.get(permit.tool);
      return other ? [intersectPermits(permit, other)] : [];
    }),
  );
}

export function intersectPermits(left: Permit, right: Permit): Permit {
  const both: Permit = {
    tool: left.tool,
    ttl_ms: left.ttl_ms,
    args: combine(left.args, right.args, (a, b) => mergeByKey(a, b, intersectConstraints)),
    only: combine(left.only, right.only, intersectLists),
    columns: combine(left.columns, right.columns, intersectLists),
    where: combine(left.where, right.where, (a, b) => mergeByKey(a, b, intersectLists)),
    fields: combine(left.fields, right.fields, (a, b) => inBoth(a, b, showsField)),
    tables: combine(left.tables, right.tables, (a, b) => inBoth(a, b, allowsTable)),
    approval: combine(left.approval, right.approval, (a, b) => [
      ...a,
      ...b.filter((rule) => !hasRule(a, rule)),
    ]),
    preview_only: left.preview_only ?? right.preview_only,
    plans: combine(left.plans, right.plans, (a, b) => a.filter((plan) => b.includes(plan))),
  };
  for (const count of COUNTS) {
    const least = combine(left[count], right[count], Math.min);
    if (least !== undefined) both[count] = least;
  }
  return both;
}

export function covers(wide: Scope, narrow: Scope): boolean {
  return [...narrow.values()].every((permit) => {
    const outer = wide.get(permit.tool);
    return outer !== undefined && findExcess(outer, permit) === undefined;
  });
}

/** Names a part in which `narrow` may allow more than `wide`. */
export function findExcess(wide: Permit, narrow: Permit): string | undefined {
  for (const [argument, constraint] of Object.entries(wide.args ?? {})) {
    const held = own(narrow.args, argument);
    if (held ? !constraintCovers(constraint, held) : !(constraint.optional && isShutOut(narrow, argument))) {
      return `the argument ${argument}, which must be ${describeConstraint(constraint)}`;
    }
  }
  for (const [parent, allowed] of Object.entries(wide.only ?? {})) {
    if (parent !== "" && own(narrow.only, "")?.every((key) => !isWithinName(parent, key))) continue;
    if (!own(narrow.only, parent)?.every((key) => allowed.includes(key))) return "its optional arguments";
  }
  const { fields, tables } = wide;
  if (fields && !narrow.fields?.every((field) => showsField(fields, field))) return "fields";
  if (tables && !narrow.tables?.every((table) => allowsTable(tables, table))) return "tables";
  const unconfined = findUnconfined(wide, narrow);
  if (unconfined) return unconfined;
  if (wide.approval?.some((rule) => !narrow.approval?.some((held) => isAtLeastAsStrict(held, rule))))
    return "approval";
  if (wide.preview_only && !narrow.preview_only) return "preview";
  if (wide.plans && !narrow.plans?.every((plan) => wide.plans?.includes(plan))) return "plan";
  const count = COUNTS.find((name) => (narrow[name] ?? Infinity) > (wide[name] ?? Infinity));
  return count === "ttl_ms" ? "ttl" : count;
}

function isShutOut(permit: Permit, argument: string): boolean {
  return own(permit.only, "")?.every((key) => !isWithinName(argument, key)) ?? false;
}

function showsField(fields: string[], field: string): boolean {
  return fields.some((shown) => isWithinName(field, shown));
}

/** For names of which any two are either apart, or one within the other. */
function inBoth(
  left: string[],
  right: string[],
  holds: (names: string[], name: string) => boolean,
): string[] {
  return [
    ...new Set([...left.filter((name) => holds(right, name)), ...right.filter((name) => holds(left, name))]),
  ];
}

function intersectLists(
  left: Record<string, string[]>,
  right: Record<string, string[]>,
): Record<string, string[]> {
  return mergeByKey(left, right, (a, b) => a.filter((item) => b.includes(item)));
}

function hasRule(rules: ApprovalRule[], rule: ApprovalRule): boolean {
  return rules.some((held) => canonicalJson(held) === canonicalJson(rule));
}

/** An absent side sets no bound. */
function combine<Part>(
  left: Part | undefined,
  right: Part | undefined,
  both: (a: Part, b: Part) => Part,
): Part | undefined {
  return left === undefined || right === undefined ? (left ?? right) : both(left, right);
}

function mergeByKey<Part>(
  left: Record<string, Part>,
  right: Record<string, Part>,
  both: (a: Part, b: Part) => Part,
): Record<string, Part> {
  const keys = Object.keys({ ...left, ...right });
  return Object.fromEntries(keys.map((key) => [key, combine(own(left, key), own(right, key), both) as Part]));
}
