import type { Run } from "../model/grant.ts";
import { revise } from "../model/plan.ts";
import type { PlanBook } from "./approvals/plan-book.ts";

/** Ends the run with all its grants and plans. Approvers hear that they need not decide any more. */
export async function endRun(book: PlanBook, { id: run, agent, user }: Run): Promise<void> {
  const open = await book.store.plans.list({ run, open: true });
  // A plan that changes meanwhile is cancelled all the same, by the store, without its notice.
  await Promise.all(open.map((plan) => book.save(revise(plan, { state: "cancelled" }), plan.state)));
  await book.store.grants.endRun(run, { kind: "run_ended", run, agent, user });
}
