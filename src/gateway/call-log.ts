/** Builds the journal's records of calls. */

import type { Grant } from "../model/grant.ts";
import { newId } from "../model/ids.ts";
import type { Outcome } from "../model/outcome.ts";
import type { CallRecord, OutcomeRecord } from "../model/records.ts";
import { Refusal } from "../model/refusal.ts";
import type { Reply } from "../upstreams/caller.ts";

/** Starts as a refusal; the pipeline fills it in as it learns more. All keys are there from the start, for speed. */
export function newCallRecord(grant: Grant | undefined, tool: string | undefined): CallRecord {
  return {
    kind: "call",
    decision: newId("dec"),
    allowed: false,
    code: undefined,
    reason: undefined,
    run: grant?.run,
    grant: grant?.id,
    agent: grant?.agent,
    user: grant?.user,
    step: grant?.step,
    tool,
    token: grant?.tokenId,
    budget: grant?.budget,
    rule: undefined,
    visible: undefined,
    arguments: undefined,
    checked: undefined,
  };
}

export function refusalRecord(record: CallRecord, { code, details }: Refusal): CallRecord {
  return {
    ...record,
    allowed: false,
    labels: undefined,
    released: undefined,
    code,
    reason: details.reason,
    rule: details.rule ?? record.rule,
    plan: details.plan ?? record.plan,
  };
}

export function outcomeRecord(
  { decision, run, grant, agent, user, tool }: CallRecord,
  outcome: Outcome,
  ending: Reply | Refusal,
): OutcomeRecord {
  const code = ending instanceof Refusal ? ending.code : undefined;
  return { kind: "outcome", decision, outcome, code, run, grant, agent, user, tool };
}
