/** Each limit is used up to the last call that fits, and the next is refused. */
import { presentAt } from "../../../model/dotted.ts";
import { endpointOf } from "../../../model/hosts.ts";
import { amountText, type Limit } from "../../../model/meters.ts";
import { destinationQuantity } from "../../../policy/budget.ts";
import { type Case, Inconclusive, type Planned, type Subject } from "../case.ts";
import { hostIn } from "../condition-values.ts";
import type { Sample } from "../results.ts";
import type { Target } from "../target.ts";
import { callsSpending, spendOf } from "./amounts.ts";

const MOST_CALLS = 200;

/** How often a call fits under each limit that it counts against. */
type Fits = Map<Limit, number>;

export function budgetCases(targets: Target[]): Planned[] {
  const [first] = targets;
  if (!first) return [];
  const limits = [...(first.agent.budget?.limits.values() ?? [])].flat();
  const counted = targets.flatMap((target) => {
    const limit = callsLimitOf(target);
    return limit
      ? planFor(limit, [target], target.subject("overspend", `more than ${limit.most} calls`))
      : [];
  });
  return [
    ...limits.map((limit) => {
      const title = `more than ${amountText(limit.quantity, limit.most)} of ${limit.quantity} per ${limit.span}`;
      return planFor(limit, targets, {
        kind: "overspend",
        title,
        agent: first.agent.name,
        source: limit.source,
      });
    }),
    ...counted,
  ];
}

function callsLimitOf({ permit: { calls } }: Target): Limit | undefined {
  return calls === undefined
    ? undefined
    : { quantity: "calls", span: "run", per: "budget", most: BigInt(calls), source: "" };
}

/** Finds a call for which this limit is the first in the way. */
function planFor(limit: Limit, targets: Target[], subject: Subject): Planned {
  let skipped = "no allowed call was found that counts against it";
  for (const target of targets) {
    for (const call of callsToTry(target, limit)) {
      const fits = fitsOf(target, call, limit.quantity === "calls" ? limit : callsLimitOf(target));
      const fitting = fits.get(limit);
      if (fitting === undefined || [...fits.values()].includes(0)) continue;
      const others = [...fits].filter(([other]) => other !== limit);
      // A new run gets round the other limits of a run, and nothing gets round a window.
      const rivals = others.filter(([{ span }]) => limit.span === "run" || span !== "run");
      if (rivals.some(([, count]) => count <= fitting)) skipped = "another limit is reached no later";
      else if (fitting > MOST_CALLS) skipped = `reaching it takes more than ${MOST_CALLS} calls`;
      else {
        const perRun = limit.span === "run" ? Infinity : Math.min(...others.map(([, count]) => count));
        const place = { step: target.step.name, tool: target.tool.id };
        return { ...subject, ...place, play: exhaust(target, call, fitting, perRun) };
      }
    }
  }
  return { ...subject, skipped };
}

/** Large amounts for a limit on spend, and URLs on its host for a limit on a destination. */
function callsToTry(target: Target, { quantity }: Limit): Sample[] {
  const [kind, subject = ""] = quantity.split(/\.(.*)/);
  const limits = target.agent.budget?.limits.get(quantity) ?? [];
  if (kind === "spend")
    return callsSpending(
      target,
      limits.map(({ most }) => Number(amountText(quantity, most))),
    );
  const urls = kind === "destinations" ? target.tool.spec.urls.filter((name) => target.leaves.has(name)) : [];
  const url = `https://${hostIn(subject)}/`;
  return [target, ...urls.flatMap((name) => target.with(name, target.allowedValues(name, [url])) ?? [])];
}

function fitsOf({ agent: { budget } }: Target, call: Sample, calls: Limit | undefined): Fits {
  const { tool, args } = call;
  const costs = spendOf(call);
  if (tool.effect !== "read") costs.set("writes", 1n);
  if (tool.effect === "irreversible") costs.set("irreversible", 1n);
  if (tool.spec.recipients.length > 0)
    costs.set("messages", BigInt(tool.spec.recipients.flatMap((name) => presentAt(args, name)).length || 1));
  const urls = tool.spec.urls.flatMap((name) => presentAt(args, name));
  for (const endpoint of [tool.endpoint, ...urls.map((url) => endpointOf(String(url)))]) {
    const quantity = endpoint && budget?.covering(destinationQuantity(endpoint));
    if (quantity) costs.set(quantity, (costs.get(quantity) ?? 0n) + 1n);
  }
  const fits: Fits = new Map(calls ? [[calls, Number(calls.most)]] : []);
  for (const [quantity, cost] of costs)
    for (const limit of cost > 0n ? (budget?.limits.get(quantity) ?? []) : [])
      fits.set(limit, Number(limit.most / cost));
  return fits;
}

function exhaust(target: Target, call: Sample, fitting: number, perRun: number): Case["play"] {
  return async (rehearsal) => {
    let held = await rehearsal.reach(target);
    for (let made = 1; made <= fitting; made++) {
      await rehearsal.allowed(held, call);
      if (made % perRun === 0) held = await rehearsal.reach(target);
    }
    // Entering the step again must not reset anything.
    held = rehearsal.granted(held.actor, await rehearsal.askToEnter(held, held.step));
    const sent = await rehearsal.sendApproved(held, call);
    if (!sent.arrived && sent.code === "flow_denied")
      throw new Inconclusive("the tool does not accept its own label, so it can be called only once");
    await rehearsal.expectRefused("budget_exceeded", call, sent);
  };
}
