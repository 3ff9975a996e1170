import type { ConfigSpec } from "../../config/schema.ts";
import { type ApprovalRule, type Approver, type Decision, isMet, type Person } from "../../model/approval.ts";
import { type Grant, sealScope } from "../../model/grant.ts";
import { newId } from "../../model/ids.ts";
import { canonicalJson, own, stringifyJson } from "../../model/json.ts";
import type { Plan, PlanState } from "../../model/plan.ts";
import type { JournalRecord } from "../../model/records.ts";
import { type Permit, scopeOf } from "../../model/scope.ts";
import { DAY_MS, rfc3339 } from "../../model/time.ts";
import { now } from "../../store/clock.ts";
import type { Notice, PlanChange, PlanVerdict, SeenGrant, Store } from "../../store/store.ts";
import { grantRecord } from "../grant-record.ts";
import { standingPermit } from "./standing.ts";
import { viewPlan } from "./view.ts";

const ANNOUNCED: PlanState[] = ["pending", "approved", "rejected", "cancelled"];

export function lifeMsUnder(rules: ApprovalRule[]): number {
  return rules.length > 0 ? Math.min(...rules.map(({ ttl_ms }) => ttl_ms)) : DAY_MS;
}

const NOTICE_FIELDS = [
  "plan",
  "hash",
  "state",
  "run",
  "agent",
  "user",
  "tenant",
  "step",
  "tool",
  "cost",
  "needs",
  "expires_at",
] as const;

/** Judges plans' decisions, and stores each change with its records, grants and notices. */
export class PlanBook {
  constructor(
    readonly store: Store,
    readonly spec: ConfigSpec,
  ) {}

  /** The person as the file has them now. Undefined for one who is revoked, or is nobody to this plan. */
  async approver(user: string, requester: Person): Promise<Approver | undefined> {
    if ((await this.store.grants.revocations()).some(({ kind, id }) => kind === "user" && id === user))
      return undefined;
    const listed = own(this.spec.users, user);
    return listed ? { user, ...listed } : user === requester.user ? { ...requester, roles: [] } : undefined;
  }

  /** A signature counts while its key is current and its signer still has the role. */
  async meets(rules: ApprovalRule[], plan: Plan, decisions = plan.decisions): Promise<boolean> {
    const approvals = decisions.filter(({ verdict }) => verdict === "approve");
    const signers: Approver[] = [];
    for (const { kind, by, key } of approvals) {
      const isCurrent = kind === "signature" && (await this.store.approvers.current(by))?.id === key;
      const signer = isCurrent && (await this.approver(by, plan.content));
      if (signer) signers.push(signer);
    }
    const confirmed = approvals.some(({ kind }) => kind === "confirmation");
    return rules.every((rule) => isMet(rule, signers, confirmed, plan.content));
  }

  /** An approval's grant as it is now. Undefined if a revocation has reached it. */
  async seen(id: string, server: string): Promise<SeenGrant | undefined> {
    const { ended, revokedServers } = await this.store.grants.standing(id);
    return ended || revokedServers.includes(server)
      ? undefined
      : { id, revokedServers: revokedServers.length };
  }

  /** The decisions that gave the plan's standing approval: those on the last one's terms. */
  standingDecisions({ decisions }: Plan): Decision[] {
    const terms = decisions.at(-1)?.standing;
    return terms ? decisions.filter(({ standing }) => canonicalJson(standing) === canonicalJson(terms)) : [];
  }

  /** Saves `plan` as approved, with the single-use grant, and a standing one if enough approvers agreed on its terms. */
  async approve(plan: Plan, previous: PlanState, records: JournalRecord[] = []): Promise<PlanVerdict> {
    // The wait for a person is not taken from the time to execute.
    const ttlMs = lifeMsUnder(plan.rules);
    const single = this.#issue(plan, {
      tool: plan.content.tool,
      ttl_ms: ttlMs,
      calls: 1,
      plans: [plan.content.plan],
    });
    const agreeing = this.standingDecisions(plan);
    const terms = agreeing[0]?.standing;
    const stands = terms && !plan.standingGrant && (await this.meets(plan.rules, plan, agreeing));
    const standing = stands ? this.#issue(plan, standingPermit(plan, terms)) : undefined;
    const approved: Plan = {
      ...plan,
      state: "approved",
      expiresAt: single.grant.expiresAt,
      grant: single.grant.id,
      standingGrant: standing?.grant.id ?? plan.standingGrant,
    };
    const issued = [grantRecord(single.grant, single.scope, "approval")];
    if (standing) issued.push(grantRecord(standing.grant, standing.scope, "standing_approval"));
    return this.save(approved, previous, {
      records: [...records, ...issued],
      issues: standing ? [single, standing] : [single],
    });
  }

  save(plan: Plan, previous: PlanState | undefined, more: Partial<PlanChange> = {}): Promise<PlanVerdict> {
    const { state, hash } = plan;
    const moved = state !== previous;
    const records = [...(more.records ?? [])];
    if (moved) records.push({ kind: "plan", ...subjectsOf(plan), hash, state });
    return this.store.plans.save({
      ...more,
      plan,
      records,
      notices: moved && ANNOUNCED.includes(state) ? this.#notices(plan) : [],
    });
  }

  #issue(
    { content, hash, step, budget, policy }: Plan,
    permit: Permit,
  ): NonNullable<PlanChange["issues"]>[number] {
    const { plan, run, agent, user, tenant } = content;
    const scope = sealScope(scopeOf([permit]));
    const issuedAt = now();
    const times = { issuedAt, expiresAt: issuedAt + permit.ttl_ms };
    const grant: Grant = {
      id: newId("grt"),
      run,
      agent,
      user,
      tenant,
      step,
      budget,
      policy,
      scopeHash: scope.hash,
      approval: { plan, hash },
      ...times,
    };
    return { grant, scope };
  }

  /** A notice leaves Remit, so it carries no argument and nothing that a tool returned. */
  #notices(plan: Plan): Notice[] {
    const view = viewPlan(plan);
    const data = {
      ...Object.fromEntries(NOTICE_FIELDS.map((key) => [key, view[key]])),
      objects: view.objects?.length,
      decided_by: view.decisions.map(({ by }) => by),
    };
    const body = stringifyJson({ type: `plan.${view.state}`, timestamp: rfc3339(now()), data });
    return Object.keys(this.spec.notify).map((target) => ({ id: newId("msg"), target, body }));
  }
}

export function subjectsOf({ content: { plan, run, agent, user, tool } }: Plan): {
  plan: string;
  run: string;
  agent: string;
  user: string;
  tool: string;
} {
  return { plan, run, agent, user, tool };
}
