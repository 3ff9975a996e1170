/** A pending plan as a LangGraph interrupt. */
import { interrupt } from "@langchain/langgraph";
import { isSafeNumber, parse } from "lossless-json";
import type { PlanView } from "../../broker/approvals/view.ts";
import { isObject, stringifyJson } from "../../model/json.ts";
import { RequestError } from "../../model/request-error.ts";
import type { Run } from "../run.ts";

export interface ApprovalInterrupt {
  type: "remit_approval";
  /** A number that a double would round is text here, so that a checkpoint can hold it. */
  plan: PlanView;
  /** Why the last answer did not count. */
  problem?: string;
}

/** To resume with. It names its plan, so it decides no other. Any other value only looks at the plan again. */
export type ApprovalAnswer = { confirm: string; hash: string } | { decline: string; reason?: string };

/** Returns the plan once it is no longer pending. A replay passes through the earlier answers again. */
export async function interruptUntilDecided(run: Run, id: string): Promise<PlanView> {
  for (let problem: string | undefined; ; ) {
    const plan = await run.plan(id);
    if (plan.state !== "pending") return plan;
    const stored = parse(stringifyJson(plan), null, (digits) =>
      isSafeNumber(digits) ? Number(digits) : digits,
    );
    const answer = interrupt<ApprovalInterrupt, unknown>({
      type: "remit_approval",
      plan: stored as PlanView,
      problem,
    });
    problem = await attest(run, answer);
  }
}

/** Returns why Remit did not take the answer. To throw would fail every replay, since the answer is kept. */
async function attest(run: Run, answer: unknown): Promise<string | undefined> {
  if (!isObject(answer)) return undefined;
  const { confirm, hash, decline, reason } = answer;
  try {
    if (typeof decline === "string") await run.decline(decline, reason as string | undefined);
    else if (typeof confirm === "string") await run.confirm(confirm, hash as string);
    return undefined;
  } catch (error) {
    if (error instanceof RequestError) return error.message;
    throw error;
  }
}
