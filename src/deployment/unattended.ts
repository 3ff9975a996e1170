/** A job that nobody watches must fail when it starts, not hang or overspend halfway. */
import { collectProblems } from "../config/problems.ts";
import { RequestError } from "../model/request-error.ts";
import type { Scope } from "../model/scope.ts";
import type { Policy } from "../policy/policy.ts";
import { reachableSteps, type Step } from "../policy/workflow.ts";
import type { Hosting } from "./hosted-run.ts";
import { addedWrites } from "./step-request.ts";

export function checkUnattended(policy: Policy, hosting: Hosting, stateLasts: boolean): void {
  const agent = policy.agent(hosting.agent);
  const scopeOf = (step: Step): Scope => {
    try {
      return policy.scopeFor(hosting, step, hosting.inputs).permits;
    } catch (error) {
      // It cannot be entered, or the start of the run says why not.
      if (error instanceof RequestError) return new Map();
      throw error;
    }
  };
  collectProblems(policy.config.placeOf, (report) => {
    for (const step of reachableSteps(agent, agent.start)) {
      const scope = scopeOf(step);
      for (const { tool, approval, preview_only } of scope.values()) {
        if (!approval || preview_only) continue;
        const path = [...step.path, "allow", step.rules.get(tool)?.clauses[0]?.pattern ?? tool];
        report(
          path,
          `${tool} needs a person's approval, and --unattended says that there is none.`,
          "Give it `approval: none`, or use an agent without it.",
        );
      }
      for (const next of step.next.map((name) => policy.step(agent.name, name))) {
        if (!(next.ask ?? addedWrites(policy, scope, scopeOf(next)).length > 0)) continue;
        report(
          next.path,
          `Entering ${next.name} asks the user, and --unattended says that there is none.`,
          "Give the step `ask: false`.",
        );
      }
    }
    for (const { span, quantity } of stateLasts ? [] : [...(agent.budget?.limits.values() ?? [])].flat()) {
      if (span === "run") continue;
      const cause = `The limit on ${quantity} per ${span} cannot be kept: this job's state ends with the job.`;
      report(
        ["budgets", agent.budget?.id ?? "", ...quantity.split(/\.(.*)/, 2)],
        cause,
        "Use a limit per run, or point REMIT_STATE at a folder that jobs share.",
      );
    }
  });
}
