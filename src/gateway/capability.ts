import { type Grant, type SealedScope, type Standing, serverOf } from "../model/grant.ts";
import { sha256 } from "../model/ids.ts";
import { type HeldLabel, labelHolders } from "../model/labels.ts";
import type { Charge } from "../model/meters.ts";
import { Refusal } from "../model/refusal.ts";
import { isCurrent, type Permit } from "../model/scope.ts";
import type { Budget } from "../policy/budget.ts";
import type { Situation } from "../policy/layers/question.ts";
import type { Policy } from "../policy/policy.ts";
import type { Step } from "../policy/workflow.ts";

/** The tools that a grant shows at one time. */
export interface View {
  id: string;
  untilMs: number;
  /** Of the upstreams, when the view was made. */
  generation: number;
}

/** What is the same for every call of one tool under one grant. */
export interface Route {
  rule: string;
  /** The rule's own count of calls, if it has one. */
  calls: Charge[];
  /** That, and the budget's counts of writes. */
  charges: Charge[];
}

/** A grant whose token was verified, with what has been worked out about it since. */
export class Capability {
  readonly step: Step;
  readonly budgets: Budget[];
  readonly labelHolders: string[];
  /** Those known so far. Labels are only ever added, and the store checks for more at admission. */
  readonly labels = new Map<string, HeldLabel>();
  /** The labels that calls under this capability have put on the disk. */
  readonly brought = new Set<string>();
  readonly routes = new Map<string, Route>();
  view: View | undefined;
  #situation: Situation | undefined;
  #standing: Standing = { revokedServers: [] };

  constructor(
    readonly grant: Grant,
    readonly scope: SealedScope,
    readonly policy: Policy,
  ) {
    this.step = policy.step(grant.agent, grant.step);
    this.budgets = policy.budgetsOf(grant);
    this.labelHolders = labelHolders(grant);
  }

  /** As the store last reported it. Only the store's own check, at admission, is proof. */
  get standing(): Standing {
    return this.#standing;
  }

  get situation(): Situation {
    if (!this.#situation) {
      const { user, tenant, agent, step, purpose } = this.grant;
      const { roles, attributes = {} } = this.policy.identify(this.grant);
      const facts = {
        user,
        tenant,
        roles,
        attributes,
        agent,
        step,
        purpose,
        scope: [...this.scope.permits.keys()],
      };
      this.#situation = { ...facts, key: sha256(JSON.stringify(facts)) };
    }
    return this.#situation;
  }

  /** Returns whether that was news. */
  learn(standing: Standing): boolean {
    const known = this.#standing;
    if (known.ended || (!standing.ended && standing.revokedServers.length <= known.revokedServers.length))
      return false;
    this.#standing = standing;
    this.view = undefined;
    return true;
  }

  learnLabels(held: HeldLabel[]): void {
    for (const entry of held) if (!this.labels.has(entry.label)) this.labels.set(entry.label, entry);
  }

  checkLive(nowMs: number): void {
    if (nowMs >= this.grant.expiresAt) throw new Refusal("token_expired", "the token has expired.");
    if (this.#standing.ended) throw grantEnded(this.#standing.ended);
  }

  hasLost(server: string): boolean {
    return this.#standing.revokedServers.includes(server);
  }

  permitsOn(server: string): Permit[] {
    return [...this.scope.permits.values()].filter(({ tool }) => serverOf(tool) === server);
  }

  usablePermits(nowMs: number): Permit[] {
    const ageMs = nowMs - this.grant.issuedAt;
    return [...this.scope.permits.values()].filter(
      (permit) => isCurrent(permit, ageMs) && !this.hasLost(serverOf(permit.tool)),
    );
  }
}

export function grantEnded(why: string): Refusal {
  return new Refusal("grant_ended", `the grant has ended: ${why}.`, { reason: why });
}
