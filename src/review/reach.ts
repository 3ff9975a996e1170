/** What an agent can be granted, for any user and any inputs. It comes from the code that makes real grants. */
import type { Permit } from "../model/scope.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Policy } from "../policy/policy.ts";
import { grantedPermit, type Rule } from "../policy/rule.ts";
import { type Agent, reachableSteps, type Step } from "../policy/workflow.ts";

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

export function allowancesIn(policy: Policy, step: Step, roles: string[]): Allowance[] {
  const bindings = { lookup: () => undefined, keepsUnbound: true, folder: policy.config.folderOf(step.path) };
  return [...step.rules.values()]
    .filter(({ tool }) => policy.mayUse(roles, tool))
    .map((rule) => ({ step, rule, tool: rule.tool, permit: grantedPermit(rule, step.ttlMs, bindings) }))
    .filter(({ permit }) => permit.calls !== 0);
}

export function allowancesOf(policy: Policy, agent: Agent): Allowance[] {
  const roles = rolesServed(policy, agent);
  return reachableSteps(agent, agent.start).flatMap((step) => allowancesIn(policy, step, roles));
}
