import { type Decision, describeRules } from "../../model/approval.ts";
import type { Outcome } from "../../model/outcome.ts";
import { type Plan, type PlanContent, type PlanState, stateOf } from "../../model/plan.ts";
import { rfc3339 } from "../../model/time.ts";
import { now } from "../../store/clock.ts";

/** A plan as the API and the command line give it. */
export interface PlanView extends PlanContent {
  hash: string;
  state: PlanState;
  step: string;
  needs: string;
  decisions: Decision[];
  repeats?: string;
  grant?: string;
  standing_grant?: string;
  created_at: string;
  expires_at: string;
  /** The call that executed it. */
  decision?: string;
  outcome?: Outcome | "running";
}

/** A call that has not settled by then is taken to have died with its process. */
export const RUNNING_AT_MOST_MS = 10 * 60_000;

export function isRunning({ execution }: Plan, nowMs: number): boolean {
  return execution !== undefined && !execution.outcome && nowMs - execution.at < RUNNING_AT_MOST_MS;
}

export function viewPlan(plan: Plan, nowMs = now()): PlanView {
  const { content, hash, step, rules, decisions, repeats, grant, standingGrant, execution } = plan;
  return {
    ...content,
    hash,
    state: stateOf(plan, nowMs),
    step,
    needs: describeRules(rules, content),
    decisions,
    repeats,
    grant,
    standing_grant: standingGrant,
    created_at: rfc3339(plan.createdAt),
    expires_at: rfc3339(plan.expiresAt),
    decision: execution?.decision,
    outcome: execution && (execution.outcome ?? (isRunning(plan, nowMs) ? "running" : "unknown")),
  };
}
