import type { ApprovalRule, Decision } from "./approval.ts";
import type { Actor } from "./grant.ts";
import { sha256 } from "./ids.ts";
import { canonicalJson, type Json, type JsonObject, type Scalar } from "./json.ts";
import { includesRelease, type Release } from "./labels.ts";
import type { KnownObject } from "./objects.ts";
import type { Outcome } from "./outcome.ts";

/** What a call would do. If any of it differs just before execution, the plan is void. */
export interface Substance {
  tool: string;
  /** Exactly what will be sent. */
  arguments: JsonObject;
  /** The filter that a preview expanded into ids. */
  selection?: JsonObject;
  /** Amounts by the budget's quantities, such as `spend.USD`. */
  cost: Record<string, string>;
  objects?: { id: Scalar; version?: Scalar }[];
  /** The preview's declared fields. */
  expected?: Json;
  /** The objects that the arguments name, as they were looked up. */
  attributes?: KnownObject[];
  /** Labelled data that the call would let out. */
  releases?: Release[];
  new_recipients?: string[];
  /** Which of `arguments`, `objects`, `versions` and `expected` an approval binds. */
  binds: string[];
}

/** What the hash covers. With the plan's own id in it, a signature fits no other plan. */
export interface PlanContent extends Substance, Actor {
  plan: string;
  run: string;
}

/** States in which a plan may still run. */
export const OPEN_STATES = ["previewed", "pending", "approved"] as const;

export type PlanState =
  (typeof OPEN_STATES)[number] | "executed" | "rejected" | "changed" | "cancelled" | "expired";

export interface Plan {
  content: PlanContent;
  hash: string;
  /** Equal for the same call in the same run. */
  callKey: string;
  /** Grows with each change, so that of two who change a plan at once, one must look again. */
  revision: number;
  /** As stored. `stateOf` also knows the time. */
  state: PlanState;
  step: string;
  budget?: string;
  policy: string;
  rules: ApprovalRule[];
  decisions: Decision[];
  createdAt: number;
  expiresAt: number;
  /** An earlier plan under which the same call has already run. */
  repeats?: string;
  /** The single-use grant that approval issued. */
  grant?: string;
  /** The grant of a standing approval. */
  standingGrant?: string;
  execution?: { decision: string; at: number; outcome?: Outcome };
}

export function hashOfPlan(content: unknown): string {
  return sha256(canonicalJson(content));
}

export function callKeyOf(run: string, tool: string, args: JsonObject): string {
  return sha256(canonicalJson([run, tool, args]));
}

export function stateOf(plan: Plan, nowMs: number): PlanState {
  return isOpenState(plan.state) && nowMs >= plan.expiresAt ? "expired" : plan.state;
}

export function isOpen(plan: Plan, nowMs: number): boolean {
  return isOpenState(stateOf(plan, nowMs));
}

function isOpenState(state: PlanState): boolean {
  return (OPEN_STATES as readonly string[]).includes(state);
}

/** The parts of the plan that `substance` contradicts. */
export function differences({ content }: Plan, substance: Substance): string[] {
  const parts = ["objects", "attributes", "expected", "cost", "arguments"] as const;
  const letsOutMore = substance.releases?.some((release) => !includesRelease(content.releases, release));
  return [
    ...parts.filter((part) => canonicalJson(content[part]) !== canonicalJson(substance[part])),
    ...(letsOutMore ? ["labels"] : []),
  ];
}

export function revise(plan: Plan, changes: Partial<Plan>): Plan {
  return { ...plan, ...changes, revision: plan.revision + 1 };
}
