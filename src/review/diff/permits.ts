/** How a permit changed, part by part, as the scope algebra judges it. */
import { describeRules } from "../../model/approval.ts";
import { describeConstraint } from "../../model/constraint.ts";
import { own, stringifyJson } from "../../model/json.ts";
import { findExcess, type Permit } from "../../model/scope.ts";
import { listSome } from "../../model/text.ts";
import { describeDuration } from "../../model/time.ts";
import { describeColumns, describeFilters } from "../reach.ts";
import { differ } from "./changes.ts";

export interface PartChange {
  widens: boolean;
  text: string;
}

const WORDS: {
  [Key in keyof Permit]?: [
    name: string,
    describe: (value: NonNullable<Permit[Key]>) => string,
    absent: string,
  ];
} = {
  ttl_ms: ["its lifetime", describeDuration, ""],
  only: [
    "the arguments that may be sent",
    (only) =>
      listSome(
        Object.entries(only).flatMap(([parent, keys]) =>
          keys.map((key) => (parent ? `${parent}.${key}` : key)),
        ),
        20,
      ),
    "all",
  ],
  fields: ["the fields shown", (fields) => listSome(fields, 20), "all"],
  tables: ["the tables that it reads", (tables) => listSome(tables, 20), "none"],
  columns: ["the columns that it reads", describeColumns, "all"],
  where: ["the rows that it reads", (where) => `those where ${describeFilters(where)}`, "all"],
  scan: ["its limit on rows scanned", String, "none"],
  rows: ["its limit on rows", String, "none"],
  bytes: ["its limit on bytes", String, "none"],
  calls: ["its limit on calls", String, "none"],
  approval: ["its approval", describeApproval, "none"],
  preview_only: ["what it does", () => "only a preview", "the real call"],
  plans: ["the plan that it is bound to", (plans) => plans.join(", "), "none"],
};

function describeApproval(rules: NonNullable<Permit["approval"]>): string {
  const describe = (rule: (typeof rules)[number]): string => {
    const { above, ttl_ms, standing, once } = rule;
    const stands = once
      ? "once per run"
      : standing && `standing for up to ${standing.calls} calls in ${describeDuration(standing.ttl_ms)}`;
    const terms = [
      above !== undefined && `above ${above}`,
      `within ${describeDuration(ttl_ms)}`,
      stands,
    ].filter(Boolean);
    return `${describeRules([rule], { user: "the user" })} (${terms.join(", ")})`;
  };
  return rules.map(describe).join(" and ");
}

function describePart(permit: Permit, key: keyof Permit): string {
  const [, describe = stringifyJson, absent = "not set"] = WORDS[key] ?? [];
  return permit[key] === undefined ? absent : (describe as (value: unknown) => string)(permit[key]);
}

export function describeArgument({ args, only }: Permit, name: string): string {
  const constraint = own(args, name);
  if (constraint) return `${describeConstraint(constraint)}${constraint.optional ? ", or left out" : ""}`;
  return only?.[""]?.includes(name.split(".")[0] ?? "") === false ? "refused" : "anything";
}

export function summarise(permit: Permit): string {
  const parts = [
    ...Object.keys(permit.args ?? {}).map((name) => `${name} must be ${describeArgument(permit, name)}`),
    ...(permit.tables ? [`it reads ${listSome(permit.tables, 20)}`] : []),
    ...(permit.columns ? [`only the columns ${describeColumns(permit.columns)}`] : []),
    ...(permit.where ? [`only rows where ${describeFilters(permit.where)}`] : []),
    ...(permit.approval ? [`it needs ${describeRules(permit.approval, { user: "the user" })}`] : []),
    ...(permit.preview_only ? ["it only previews"] : []),
  ];
  return parts.length > 0 ? parts.join("; ") : "any arguments, no approval";
}

export function comparePermits(before: Permit, after: Permit): PartChange[] {
  const bare = { tool: before.tool, ttl_ms: Infinity };
  const judge = (
    old: Partial<Permit>,
    now: Partial<Permit>,
    context: keyof Permit | undefined,
    text: string,
  ): PartChange[] => {
    const exceeds = (wide: Partial<Permit>, narrow: Partial<Permit>, whole: Permit): boolean =>
      findExcess(
        { ...bare, ...wide },
        { ...bare, ...narrow, ...(context && { [context]: whole[context] }) },
      ) !== undefined;
    if (exceeds(old, now, after)) return [{ widens: true, text }];
    return exceeds(now, old, before) ? [{ widens: false, text }] : [];
  };
  const argumentChanges = Object.keys({ ...before.args, ...after.args }).flatMap((name) => {
    const [old = {}, now = {}] = [before, after].map(
      ({ args }) => (own(args, name) ? { args: { [name]: args?.[name] } } : {}) as Partial<Permit>,
    );
    return differ(old, now)
      ? judge(
          old,
          now,
          "only",
          `${name} was ${describeArgument(before, name)}, and is now ${describeArgument(after, name)}`,
        )
      : [];
  });
  const keys = Object.keys({ ...before, ...after }).filter(
    (key) => key !== "tool" && key !== "args",
  ) as (keyof Permit)[];
  const otherChanges = keys
    .filter((key) => differ(before[key], after[key]))
    .flatMap((key) =>
      judge(
        { [key]: before[key] },
        { [key]: after[key] },
        undefined,
        `${WORDS[key]?.[0] ?? key}: ${describePart(before, key)} before, ${describePart(after, key)} now`,
      ),
    );
  return [...argumentChanges, ...otherChanges];
}
