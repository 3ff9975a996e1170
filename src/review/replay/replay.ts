/** Which of the journal's calls one configuration would decide otherwise than another. */
import type { CallRecord } from "../../model/records.ts";
import type { RefusalCode } from "../../model/refusal.ts";
import { findExcess } from "../../model/scope.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Extent, History, PastCall } from "./history.ts";
import { Judge, type Judgement } from "./judge.ts";
import type { Doubt } from "./terms.ts";

export type Shift = "refused" | "allowed" | "unjudged";

/** Calls that shift for one reason. */
export interface ShiftedCalls {
  shift: Shift;
  agent: string;
  step: string;
  tool: string;
  why: string;
  calls: number;
  /** Of the first few. */
  decisions: string[];
}

export interface Replay extends Record<Shift, number> {
  calls: number;
  unchanged: number;
  groups: ShiftedCalls[];
}

/** In the pipeline's order. Any other refusal does not depend on the configuration. */
const CHECKS: RefusalCode[][] = [
  ["token_expired", "tool_not_granted"],
  ["tool_changed", "invalid_arguments"],
  ["argument_not_allowed"],
  ["query_not_allowed"],
  ["policy_denied"],
  ["destination_not_allowed"],
  ["approval_required", "approval_rejected", "plan_changed"],
  ["flow_denied"],
  ["budget_exceeded"],
];
const PLACES = new Map(CHECKS.flatMap((codes, place) => codes.map((code) => [code, place])));

/** An allowed call has got past them all. */
function placeOf(code: RefusalCode | undefined): number {
  return (code && PLACES.get(code)) ?? CHECKS.length;
}

export async function replay(
  history: History,
  before: Policy,
  after: Policy,
  listed: number,
): Promise<Replay> {
  const [old, now] = [new Judge(before), new Judge(after)];
  const counts = { refused: 0, allowed: 0, unjudged: 0 };
  const groups = new Map<string, ShiftedCalls>();

  const called = async (call: PastCall): Promise<void> => {
    const { record } = call;
    const { agent, step } = call.grant;
    const { tool, code, allowed } = record;
    if (tool === undefined || (code !== undefined && !PLACES.has(code))) return;
    const [oldCheck, check] = [old, now].map(({ book }) => book.termsOf(agent, step, tool)?.argumentCheck);
    // The record says that it has passed these very constraints.
    const isProven = oldCheck === check && placeOf(code) > placeOf("argument_not_allowed");
    const inputs = isProven ? undefined : ((await history.inputsOf(call)) ?? {});
    const [was, is] = [old.judge(call, inputs), now.judge(call, inputs)];
    const change = shiftOf(record, was, is);
    if (allowed && !was.refusal) old.tally.add(was.charges, call);
    if (!is.refusal && (allowed || change?.shift === "allowed")) now.tally.add(is.charges, call);
    if (!change) return;

    counts[change.shift]++;
    const key = JSON.stringify([change, agent, step, tool]);
    const group = groups.get(key) ?? { ...change, agent, step, tool, calls: 0, decisions: [] };
    groups.set(key, group);
    if (group.calls++ < listed) group.decisions.push(record.decision);
  };
  const unsent = (decision: string): void => {
    for (const { tally } of [old, now]) tally.release(decision);
  };

  const { calls, orphans }: Extent = await history.read({ called, unsent });
  counts.unjudged += orphans;
  return {
    calls,
    unchanged: calls - counts.refused - counts.allowed - counts.unjudged,
    ...counts,
    groups: [...groups.values()].sort((a, b) => b.calls - a.calls),
  };
}

/** What cannot be tried again is taken from the record, wherever both configurations make the same check. */
function shiftOf(
  record: CallRecord,
  was: Judgement,
  is: Judgement,
): Pick<ShiftedCalls, "shift" | "why"> | undefined {
  if (is.refusal)
    return record.allowed && !was.refusal ? { shift: "refused", why: is.refusal.why } : undefined;
  const reached = placeOf(record.code);
  const doubts = is.doubts ?? [];
  const isNew = (doubt: Doubt): boolean => {
    const twin = was.doubts?.find(({ why }) => why === doubt.why);
    if (!twin) return was.doubts !== undefined || !doubt.isQuiet;
    if (twin.check === doubt.check) return false;
    const hasPassed = placeOf(doubt.code) < reached;
    return !(hasPassed && doubt.part && twin.part && findExcess(doubt.part, twin.part) === undefined);
  };
  const mayHaveRefused = (doubt: Doubt): boolean => placeOf(doubt.code) === reached;

  const lifted =
    was.refusal && placeOf(was.refusal.code) <= reached
      ? was.refusal.why
      : was.doubts?.some((doubt) => mayHaveRefused(doubt) && !doubts.some(({ why }) => why === doubt.why))
        ? `it met ${record.code}`
        : undefined;
  const open = doubts.find((doubt) => {
    if (lifted === undefined) return (record.allowed || mayHaveRefused(doubt)) && isNew(doubt);
    return isNew(doubt) || (!doubt.isQuiet && placeOf(doubt.code) >= reached);
  });
  if (open) return { shift: "unjudged", why: open.why };
  return lifted === undefined ? undefined : { shift: "allowed", why: `before, ${lifted}` };
}
