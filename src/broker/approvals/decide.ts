/** What people and orchestrators can do to a plan. */

import { type Decision, describeRules, impliedStanding, maySign } from "../../model/approval.ts";
import { isOpen, type Plan, type PlanState, revise, stateOf } from "../../model/plan.ts";
import type { JournalRecord } from "../../model/records.ts";
import { RequestError } from "../../model/request-error.ts";
import { shorten } from "../../model/text.ts";
import { rfc3339 } from "../../model/time.ts";
import { now } from "../../store/clock.ts";
import type { PlanVerdict } from "../../store/store.ts";
import { readDecision, type Statement } from "./artifact.ts";
import { type PlanBook, subjectsOf } from "./plan-book.ts";
import { standingPermit } from "./standing.ts";

/** With `agent`, another agent's plan looks like none. */
export async function findPlan({ store }: PlanBook, id: string, agent?: string): Promise<Plan> {
  const plan = await store.plans.find(id);
  if (!plan || (agent !== undefined && plan.content.agent !== agent))
    throw new RequestError("not_found", `There is no plan ${shorten(id, 64)}.`);
  return plan;
}

/** Throws unless `user` could make this statement on the plan now. */
export async function checkSigner(
  book: PlanBook,
  plan: Plan,
  user: string,
  { verdict, standing }: Statement,
): Promise<void> {
  checkOpen(plan);
  const approver = await book.approver(user, plan.content);
  // People may always stop what is done in their name.
  const isOwnVeto = verdict === "reject" && user === plan.content.user;
  if (!approver || !(isOwnVeto || plan.rules.some((rule) => maySign(rule, approver, plan.content)))) {
    const tenant = plan.content.tenant === undefined ? "" : `, for the tenant ${plan.content.tenant}`;
    throw new RequestError(
      "approver_not_allowed",
      `${user} cannot decide on this plan. It needs ${describeRules(plan.rules, plan.content)}${tenant}.`,
    );
  }
  if (!standing) return;
  standingPermit(plan, standing);
  if (plan.state === "approved" || plan.standingGrant)
    throw new RequestError(
      "scope_not_allowed",
      "This plan was already approved. Give a standing approval with the next one.",
    );
}

/** With `sender`, only their own signature is taken. */
export function submitSignature(book: PlanBook, id: string, signed: string, sender?: string): Promise<Plan> {
  return change(book, id, undefined, async (plan) => {
    const keys = (await book.store.approvers.all()).filter(({ sealed }) => sealed);
    const decision = await readDecision(signed, plan.hash, keys);
    if ((sender ?? decision.by) !== decision.by)
      throw new RequestError("approver_not_allowed", "This signature is another person's.");
    await checkSigner(book, plan, decision.by, decision);
    return record(book, plan, decision);
  });
}

/** `by`, the user's client or orchestrator, attests what the user said. `hash` is the plan that the user was shown. */
export function attest(
  book: PlanBook,
  id: string,
  agent: string,
  by: string,
  statement: Statement,
  hash?: string,
): Promise<Plan> {
  return change(book, id, agent, async (plan) => {
    if (statement.verdict === "approve") {
      if (hash !== plan.hash) throw new RequestError("plan_changed", "That is not this plan's hash.");
      if (!plan.rules.some(({ kind }) => kind === "confirm")) {
        throw new RequestError(
          "approver_not_allowed",
          `A confirmation does not count here. The plan needs ${describeRules(plan.rules, plan.content)}.`,
        );
      }
    }
    // A retry of the same attestation changes nothing.
    if (plan.decisions.some(({ kind, verdict }) => kind === "confirmation" && verdict === statement.verdict))
      return { kind: "saved" };
    checkOpen(plan);
    return record(book, plan, {
      kind: "confirmation",
      by,
      time: rfc3339(now()),
      standing: statement.verdict === "approve" ? impliedStanding(plan.rules) : undefined,
      ...statement,
    });
  });
}

export function cancelPlan(book: PlanBook, id: string, agent?: string): Promise<Plan> {
  return change(book, id, agent, async (plan) => {
    if (plan.state === "cancelled") return { kind: "saved" };
    checkOpen(plan);
    return close(book, revise(plan, { state: "cancelled" }), plan.state);
  });
}

function checkOpen(plan: Plan): void {
  if (!isOpen(plan, now()))
    throw new RequestError(
      "plan_closed",
      `The plan is ${stateOf(plan, now())}, and takes no more decisions.`,
    );
}

async function record(book: PlanBook, plan: Plan, decision: Decision): Promise<PlanVerdict> {
  const { kind, verdict, by, standing, signed } = decision;
  const others = plan.decisions.filter((earlier) => earlier.kind !== kind || earlier.by !== by);
  const decided = revise(plan, { decisions: [...others, decision] });
  const records: JournalRecord[] = [
    {
      kind: kind === "signature" ? "approval" : "confirmation",
      ...subjectsOf(plan),
      hash: plan.hash,
      verdict,
      by,
      standing,
      signed,
    },
  ];
  if (verdict === "reject") return close(book, { ...decided, state: "rejected" }, plan.state, records);
  const completes = plan.state !== "approved" && (await book.meets(plan.rules, decided));
  return completes ? book.approve(decided, plan.state, records) : book.save(decided, plan.state, { records });
}

/** A plan that someone stops takes its standing approval with it. */
async function close(
  book: PlanBook,
  plan: Plan,
  previous: PlanState,
  records?: JournalRecord[],
): Promise<PlanVerdict> {
  const verdict = await book.save(plan, previous, { records });
  const standing =
    verdict.kind === "saved" && plan.standingGrant && (await book.store.grants.grant(plan.standingGrant));
  if (standing) await book.store.grants.end(standing, `its plan was ${plan.state}`);
  return verdict;
}

/** Applies `edit` to the plan as it is stored, again if someone else changed it first. */
async function change(
  book: PlanBook,
  id: string,
  agent: string | undefined,
  edit: (plan: Plan) => Promise<PlanVerdict>,
): Promise<Plan> {
  for (let attempt = 0; attempt < 32; attempt++) {
    const verdict = await edit(await findPlan(book, id, agent));
    if (verdict.kind === "saved") return findPlan(book, id);
    if (verdict.kind === "revoked")
      throw new RequestError("revoked", `The ${verdict.by.kind} ${verdict.by.id} is revoked.`);
    if (verdict.kind === "run_ended") throw new RequestError("run_ended", "The plan's run has ended.");
  }
  throw new RequestError("conflict", "Other requests keep changing this plan. Try again.");
}
