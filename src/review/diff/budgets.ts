import { amountText, type Limit, windowMsOf } from "../../model/meters.ts";
import type { Budget } from "../../policy/budget.ts";
import type { Comparison } from "./changes.ts";

/** Whether whatever stays within `held` also stays within `needed`. */
function implies(held: Limit, needed: Limit): boolean {
  const [heldMs, neededMs] = [windowMsOf(held.span), windowMsOf(needed.span)];
  const spansIt = heldMs === undefined || neededMs === undefined ? heldMs === neededMs : heldMs >= neededMs;
  const order = ["user", "tenant", "budget"];
  return spansIt && held.most <= needed.most && order.indexOf(held.per) >= order.indexOf(needed.per);
}

function allowsMore(limits: Limit[], than: Limit[]): boolean {
  return than.some((needed) => !limits.some((held) => implies(held, needed)));
}

function describeLimits(limits: Limit[]): string {
  const describe = ({ quantity, most, span, per }: Limit): string =>
    `${amountText(quantity, most)} per ${span}${per === "budget" ? "" : ` and ${per}`}`;
  return limits.map(describe).join(", ") || "no limit";
}

/** Undefined for a currency or a destination that the budget does not name. */
function limitsOn(budget: Budget | undefined, quantity: string): Limit[] | undefined {
  const limits = budget?.limits.get(quantity);
  if (quantity.startsWith("destinations.")) return limits;
  return quantity.startsWith("spend.") && !limits?.length ? undefined : (limits ?? []);
}

/** The destinations of `budget` that take over calls which `old` counted under `quantity`. */
function heirsOf(quantity: string, old: Budget, budget: Budget): string[] {
  const patterns = [...old.hostPatterns, ...budget.hostPatterns];
  const ports = new Set(["", ...patterns.flatMap((pattern) => /:\d+$/.exec(pattern) ?? [])]);
  const places = patterns.flatMap((pattern) =>
    [...ports].map((port) => `destinations.${pattern.replace(/:\d+$/, "")}${port}`),
  );
  return [
    ...new Set(places.flatMap((place) => (old.covering(place) === quantity && budget.covering(place)) || [])),
  ];
}

export function compareBudgets(
  comparison: Comparison,
  agent: string,
  old: Budget | undefined,
  budget: Budget | undefined,
): void {
  const path = budget ? ["budgets", budget.id] : ["agents", agent];
  if (old && budget && old.id !== budget.id)
    comparison.unproven(
      path,
      `${agent} now spends from the budget ${budget.id}, whose windows do not count what ${old.id} has used.`,
    );
  for (const quantity of new Set([...(old?.limits.keys() ?? []), ...(budget?.limits.keys() ?? [])])) {
    const what = quantity.replace(".", " ");
    const [earlier, later] = [limitsOn(old, quantity), limitsOn(budget, quantity)];
    if (!earlier) {
      if (later)
        comparison.note(true, path, `${agent} now has a budget for ${what}: ${describeLimits(later)}.`);
      continue;
    }
    const heirs = later ? [quantity] : old && budget ? heirsOf(quantity, old, budget) : [];
    if (heirs.length === 0) comparison.note(false, path, `${agent} has no budget for ${what} any more.`);
    for (const heir of heirs) {
      const limits = limitsOn(budget, heir) ?? [];
      const widens = allowsMore(limits, earlier);
      const under = heir === quantity ? "" : `, under ${heir.replace(".", " ")}`;
      if (widens || under || allowsMore(earlier, limits))
        comparison.note(
          widens,
          path,
          `For ${agent}, the limit on ${what} was ${describeLimits(earlier)}, and is now ${describeLimits(limits)}${under}.`,
        );
    }
  }
}
