/** What an agent can be granted, for any user and any inputs. It comes from the code that makes real grants. */
import type { RuleSpec } from "../config/rule-schema.ts";
import { canonicalJson, type Json, listOf } from "../model/json.ts";
import type { Permit } from "../model/scope.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Policy } from "../policy/policy.ts";
import { grantedPermit, type Rule } from "../policy/rule.ts";
import { type Agent, reachableSteps, type Step } from "../policy/workflow.ts";
import { remember } from "./remember.ts";

/** One tool in one step. */
export interface Allowance {
  step: Step;
  tool: Tool;
  rule: Rule;
  /** Its inputs stand unbound, by name. */
  permit: Permit;
}

/** Every role that some user of the agent could hold. */
export function rolesServed({ config: { spec } }: Policy, agent: Agent): string[] {
  const fromIssuers = Object.values(spec.identity.users).flatMap(({ roles, default_roles }) => [
    ...Object.values(roles).flat(),
    ...default_roles,
  ]);
  return [
    ...new Set([
      ...Object.values(spec.users).flatMap(({ roles }) => roles),
      ...(agent.assertedRoles ?? []),
      ...fromIssuers,
    ]),
  ];
}

const textsOfRules = new WeakMap<RuleSpec, string>();
const permitsOfTools = new WeakMap<Tool, Map<string, Permit>>();

/** Equal for two rules of a tool that say the same, clause by clause. */
export function textOf({ clauses }: Rule): string {
  return clauses.map(({ spec }) => remember(textsOfRules, spec, () => canonicalJson(spec as Json))).join();
}

/** Steps that say the same of a tool, as patterns make many do, share one permit. */
export function allowancesIn(policy: Policy, step: Step, roles: string[]): Allowance[] {
  const bindings = { lookup: () => undefined, keepsUnbound: true, folder: policy.config.folderOf(step.path) };
  const setting = JSON.stringify([step.ttlMs, bindings.folder]);
  const permitOf = (rule: Rule): Permit => {
    const permits = remember(permitsOfTools, rule.tool, () => new Map<string, Permit>());
    return remember(permits, setting + textOf(rule), () => {
      const permit = grantedPermit(rule, step.ttlMs, bindings);
      return permit.where ? { ...permit, where: filtersAsWritten(rule) } : permit;
    });
  };
  return [...step.rules.values()]
    .filter(({ tool }) => policy.mayUse(roles, tool))
    .map((rule) => ({ step, rule, tool: rule.tool, permit: permitOf(rule) }))
    .filter(({ permit }) => permit.calls !== 0);
}

/** In a real permit an input that is not known matches no row, which here would hide what it lets through. */
function filtersAsWritten({ clauses }: Rule): Permit["where"] {
  const tables = new Map<string, Map<string, string[]>>();
  for (const [table, filter] of clauses.flatMap(({ spec }) => Object.entries(spec.where ?? {}))) {
    const columns = tables.get(table) ?? new Map<string, string[]>();
    tables.set(table, columns);
    for (const [column, written] of Object.entries(filter)) {
      const [values, others] = [listOf(written).map(String), columns.get(column)];
      // Two inputs can hold the same value, so lists cannot be intersected by name.
      columns.set(column, others ? [`both (${others.join(" or ")}) and (${values.join(" or ")})`] : values);
    }
  }
  return Object.fromEntries([...tables].map(([table, columns]) => [table, Object.fromEntries(columns)]));
}

export function describeColumns(columns: NonNullable<Permit["columns"]>): string {
  return Object.entries(columns)
    .map(([table, names]) => `${table} (${names.join(", ")})`)
    .join(", ");
}

export function describeFilters(where: NonNullable<Permit["where"]>): string {
  return Object.entries(where)
    .flatMap(([table, filter]) =>
      Object.entries(filter).map(([column, values]) => `${table}.${column} is ${values.join(" or ")}`),
    )
    .join(", and ");
}

export function allowancesOf(policy: Policy, agent: Agent): Allowance[] {
  const roles = rolesServed(policy, agent);
  return reachableSteps(agent, agent.start).flatMap((step) => allowancesIn(policy, step, roles));
}
