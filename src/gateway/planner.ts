/** The approval stage: makes a call into a plan, and lets it through once that exact plan is approved. */

import { lifeMsUnder, type PlanBook } from "../broker/approvals/plan-book.ts";
import { keepsFixedArguments } from "../broker/approvals/standing.ts";
import { isRunning, viewPlan } from "../broker/approvals/view.ts";
import type { Scopes } from "../broker/scopes.ts";
import { type ApprovalRule, appliesTo, describeRules, permitsStanding } from "../model/approval.ts";
import { newId } from "../model/ids.ts";
import { canonicalJson, stringifyJson } from "../model/json.ts";
import { amountText } from "../model/meters.ts";
import {
  callKeyOf,
  differences,
  hashOfPlan,
  isOpen,
  type Plan,
  type PlanState,
  revise,
  type Substance,
} from "../model/plan.ts";
import { Refusal } from "../model/refusal.ts";
import { admits } from "../model/scope.ts";
import { approvalWhenBound } from "../policy/workflow.ts";
import { now } from "../store/clock.ts";
import type { PlanVerdict } from "../store/store.ts";
import type { Reply } from "../upstreams/caller.ts";
import type { Capability } from "./capability.ts";
import {
  budgetExceeded,
  type Cost,
  callsCharge,
  chargesFor,
  costOf,
  routeOf,
  STANDING_USES,
} from "./charges.ts";
import { pickFields } from "./fields.ts";
import { OtherObjects, type Previewed } from "./preview.ts";
import { type Checked, Outdated, type Ticket } from "./ticket.ts";

/** A call with its preview read and its cost known. */
interface Draft {
  ticket: Ticket;
  cost: Cost | undefined;
  substance: Substance;
}

export class Planner {
  constructor(
    private readonly book: PlanBook,
    private readonly scopes: Scopes,
  ) {}

  /** A ticket, or the plan itself for a step that only previews. Otherwise throws the refusal. */
  async clear(
    capability: Capability,
    checked: Checked,
    preview: () => Promise<Previewed | undefined>,
  ): Promise<Ticket | Reply> {
    const { tool, permit, args } = checked;
    const callKey = callKeyOf(capability.grant.run, tool.id, checked.identity ?? args);
    const latest = await this.book.store.plans.latest(callKey);
    const open = latest && isOpen(latest, now()) ? latest : undefined;
    if (permit.preview_only)
      return this.#show(capability, draftOf(capability, checked, await preview()), callKey, latest, open);

    if (latest) checkNotSettled(latest);
    const approval = open?.grant === undefined ? undefined : await this.book.seen(open.grant, tool.server);
    // Its signatures must not earn a new grant, under these rules or any others.
    if (open?.grant && !approval) {
      saved(await this.book.save(revise(open, { state: "cancelled" }), open.state));
      throw new Outdated();
    }
    if (permit.plans && !(open && permit.plans.includes(open.content.plan))) {
      throw new Refusal(
        "plan_changed",
        "this step may only carry out its plan, once. This call is not that plan, or the plan has ended.",
        { reason: "not_the_plan" },
      );
    }
    // A model that keeps asking while a person decides costs the upstream nothing.
    const isWaiting =
      open?.state === "pending" && canonicalJson(open.rules) === canonicalJson(permit.approval);
    if (isWaiting && !(await this.#hasStanding(open))) throw approvalRequired(open);

    const previewed = await preview().catch((error: unknown) => {
      if (open && error instanceof OtherObjects) return this.#void(open, ["objects"]);
      throw error;
    });
    const draft = draftOf(capability, checked, previewed);
    const rules = permit.approval?.filter((rule) => appliesTo(rule, draft.cost)) ?? [];
    if (open) {
      // Waiting for the preview may have outlasted the plan.
      if (!isOpen(open, now())) throw new Outdated();
      const changed = checked.identity ? [] : differences(open, draft.substance);
      if (changed.length > 0) return this.#void(open, changed);
      if (rules.length === 0) return { ...draft.ticket, plan: open };
      if (await this.book.meets(rules, open)) {
        if (approval && open.state === "approved")
          return { ...draft.ticket, plan: open, approvals: [approval, ...(checked.approvals ?? [])] };
        // Not yet approved, though its signatures meet this step's rules.
        saved(await this.book.approve(revise(open, { rules }), open.state));
        throw new Outdated();
      }
    }
    if (rules.length === 0) return draft.ticket;
    const standing = await this.#underStanding(capability, rules, draft);
    if (standing) return { ...standing, plan: open };

    // Nobody is asked to approve what the budget would refuse.
    const shortfall = await this.book.store.calls.findShortfall(draft.ticket.charges);
    if (shortfall) throw budgetExceeded(shortfall);
    throw approvalRequired(
      open
        ? await this.#ask(capability, open, rules)
        : await this.#open(capability, draft, callKey, latest, "pending", rules),
    );
  }

  async #show(
    capability: Capability,
    draft: Draft,
    callKey: string,
    latest: Plan | undefined,
    open: Plan | undefined,
  ): Promise<Reply> {
    if (latest) checkNotSettled(latest);
    let plan = open;
    if (plan && differences(plan, draft.substance).length > 0) {
      saved(await this.book.save(revise(plan, { state: "changed" }), plan.state));
      plan = undefined;
    }
    const rules = approvalWhenBound(
      capability.policy.agent(capability.grant.agent),
      draft.substance.tool,
    ).filter((rule) => appliesTo(rule, draft.cost));
    plan ??= await this.#open(capability, draft, callKey, latest, "previewed", rules);
    const { state, needs, expires_at } = viewPlan(plan);
    const { fields } = draft.ticket.permit;
    const { expected = null } = draft.substance;
    // Under `fields`, the model sees no more of the preview than it would of a result.
    const visible = fields && {
      arguments: undefined,
      objects: undefined,
      expected: pickFields(expected, fields),
    };
    const shown = {
      plan: plan.content.plan,
      hash: plan.hash,
      state,
      ...draft.substance,
      attributes: undefined,
      ...visible,
      needs,
      expires_at,
    };
    return {
      result: {
        content: [{ type: "text", text: stringifyJson(shown) }],
        structuredContent: shown as never,
        _meta: { "remit/plan": shown.plan },
      },
    };
  }

  async #void(plan: Plan, changed: string[]): Promise<never> {
    saved(await this.book.save(revise(plan, { state: "changed" }), plan.state));
    const message = `the plan is void, because these have changed since it was made: ${changed.join(", ")}. Nothing was done. The same call again makes a new plan.`;
    throw new Refusal("plan_changed", message, { plan: plan.content.plan, reason: changed.join() });
  }

  async #hasStanding({ content }: Plan): Promise<boolean> {
    return (await this.book.store.plans.standing(content.run, content.tool)).length > 0;
  }

  async #underStanding(
    capability: Capability,
    rules: ApprovalRule[],
    { ticket }: Draft,
  ): Promise<Ticket | undefined> {
    const { store } = this.book;
    for (const plan of await store.plans.standing(capability.grant.run, ticket.tool.id)) {
      const decisions = this.book.standingDecisions(plan);
      const terms = decisions[0]?.standing;
      const grant = await store.grants.grant(plan.standingGrant as string);
      if (!terms || !grant || !rules.every((rule) => !rule.exception && permitsStanding(rule, terms)))
        continue;
      const nowMs = now();
      const call = { tool: ticket.tool.id, args: ticket.args, nowMs, ageMs: nowMs - grant.issuedAt };
      if (
        !keepsFixedArguments(plan, terms, ticket.args) ||
        !admits((await this.scopes.get(grant.scopeHash)).permits, call) ||
        !(await this.book.meets(rules, plan, decisions))
      )
        continue;
      const use = callsCharge(`${grant.run}/${grant.id}`, STANDING_USES, terms.calls, "");
      const approval = await this.book.seen(grant.id, ticket.tool.server);
      if (approval && !(await store.calls.findShortfall([use])))
        return {
          ...ticket,
          approvals: [approval, ...(ticket.approvals ?? [])],
          charges: [...ticket.charges, use],
        };
    }
    return undefined;
  }

  /** Puts an existing plan before the approvers that `rules` name. */
  async #ask({ grant }: Capability, plan: Plan, rules: ApprovalRule[]): Promise<Plan> {
    if (plan.state === "pending" && canonicalJson(plan.rules) === canonicalJson(rules)) return plan;
    const pending = revise(plan, {
      state: "pending",
      rules,
      step: grant.step,
      expiresAt: now() + lifeMsUnder(rules),
    });
    saved(await this.book.save(pending, undefined));
    return pending;
  }

  async #open(
    { grant, policy }: Capability,
    { substance }: Draft,
    callKey: string,
    latest: Plan | undefined,
    state: PlanState,
    rules: ApprovalRule[],
  ): Promise<Plan> {
    const { run, agent, user, tenant, step, budget } = grant;
    const content = { plan: newId("pln"), run, agent, user, tenant, ...substance };
    const createdAt = now();
    const plan: Plan = {
      content,
      hash: hashOfPlan(content),
      callKey,
      revision: 1,
      state,
      step,
      budget,
      policy: policy.version,
      rules,
      decisions: [],
      createdAt,
      expiresAt: createdAt + lifeMsUnder(rules),
      repeats: latest?.execution ? latest.content.plan : latest?.repeats,
    };
    const mostOpen = policy.limits.pending_plans;
    const verdict = await this.book.save(plan, undefined, {
      opening: { after: latest?.content.plan, mostOpen },
    });
    if (verdict.kind === "too_many") {
      throw new Refusal(
        "budget_exceeded",
        `this run already has ${mostOpen} open plans (limits.pending_plans).`,
        { reason: "pending_plans" },
      );
    }
    saved(verdict);
    return plan;
  }
}

function draftOf(capability: Capability, checked: Checked, previewed: Previewed | undefined): Draft {
  const { tool, permit, args: asked, releases, newRecipients } = checked;
  const {
    args = asked,
    attributes = checked.attributes,
    data,
    objects,
    expected,
    selection,
  } = previewed ?? {};
  const cost = costOf(capability, tool, args, data);
  const charges = chargesFor(capability, routeOf(capability, tool, permit), cost);
  const bound = { arguments: true, objects, attributes, versions: tool.spec.preview?.versions, expected };
  const amounts = [...(cost ?? [])].map(([quantity, amount]) => [quantity, amountText(quantity, amount)]);
  return {
    ticket: { ...checked, args, charges, changes: tool.effect !== "read" },
    cost,
    substance: {
      tool: tool.id,
      arguments: args,
      selection,
      cost: Object.fromEntries(amounts),
      objects,
      expected,
      attributes,
      releases,
      new_recipients: newRecipients,
      binds: Object.entries(bound).flatMap(([part, value]) => (value === undefined ? [] : part)),
    },
  };
}

function saved(verdict: PlanVerdict): void {
  if (verdict.kind !== "saved") throw new Outdated();
}

/** A rejection stands for as long as its plan would have, so that asking again wears nobody down. */
function checkNotSettled(plan: Plan): void {
  const nowMs = now();
  const details = { plan: plan.content.plan };
  if (plan.state === "rejected" && nowMs < plan.expiresAt) {
    const { by, kind, reason } = plan.decisions.at(-1) ?? {};
    const who = kind === "signature" ? by : plan.content.user;
    throw new Refusal(
      "approval_rejected",
      `${who} rejected this call.${reason ? ` The reason: ${reason}` : ""}`,
      details,
    );
  }
  if (isRunning(plan, nowMs)) {
    const message =
      "this call was approved once, and has already been sent. Wait for its result, and do not repeat it.";
    throw new Refusal("approval_required", message, { ...details, reason: "already_sent" });
  }
}

function approvalRequired({ content, rules, repeats }: Plan): Refusal {
  const again = repeats
    ? "The same call has already been sent once in this run. To run again, it"
    : "this call";
  const message = `${again} needs ${describeRules(rules, content)}. It waits as plan ${content.plan}. Once that is approved, make the same call again, and it will run once.`;
  return new Refusal("approval_required", message, { plan: content.plan });
}
