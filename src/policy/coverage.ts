import type { AllowSpec } from "../config/rule-schema.ts";
import { bindingsOf, type Grant, type Run } from "../model/grant.ts";
import { RequestError } from "../model/request-error.ts";
import { covers, type Scope } from "../model/scope.ts";
import type { Policy } from "./policy.ts";

export const NOT_COVERED = "the configuration no longer allows it";

/** A grant from another version of the configuration lasts only if this one would allow all of it. */
export function coversGrant(policy: Policy, grant: Grant, run: Run | undefined, scope: Scope): boolean {
  try {
    if (policy.agent(grant.agent).budget?.id !== grant.budget) return false;
    // An approval's grant counts only beside a step's, and that holds the rules for the arguments.
    if (grant.approval) {
      const reachable = policy.reachableTools({ ...grant, login: run?.login }, grant.step);
      return [...scope.keys()].every((tool) => reachable.some(({ id }) => id === tool));
    }
    const step = policy.step(grant.agent, grant.step);
    if (grant.delegation && !step.delegate) return false;
    if (!grant.jkt && policy.agent(grant.agent).needsDpop) return false;
    const inputs = bindingsOf(run ?? { inputs: {} });
    return covers(
      policy.scopeFor(grant, step, inputs, grant.requested as AllowSpec | undefined).permits,
      scope,
    );
  } catch (error) {
    if (error instanceof RequestError) return false;
    throw error;
  }
}
