import type { Run } from "../model/grant.ts";
import { amountText, type Limit, meterOf, type Span } from "../model/meters.ts";
import type { Budget } from "../policy/budget.ts";
import type { CallStore } from "../store/store.ts";

export interface Use {
  budget: string;
  quantity: string;
  span: Span;
  run?: string;
  tenant?: string;
  user?: string;
  limit: string;
  used: string;
  left: string;
}

/** Each window of the budget, for everyone who has used it. With `run`, the limits that bear on that run. */
export async function budgetUse(calls: CallStore, budget: Budget, run?: Run): Promise<Use[]> {
  const usage = new Map([
    ...(await calls.usage(`${budget.id}/`)),
    ...(run ? await calls.usage(`${run.id}/`) : []),
  ]);
  const holdersOf = (limit: Limit): Pick<Use, "run" | "tenant" | "user">[] => {
    if (limit.span === "run") return run ? [{ run: run.id }] : [];
    if (limit.per === "budget") return [{}];
    if (run) return [{ tenant: run.tenant, user: limit.per === "user" ? run.user : undefined }];
    const prefix = `${meterOf(budget.id, { ...limit, per: "budget" }, {})}/`;
    const holders = [...usage.keys()]
      .filter((meter) => meter.startsWith(prefix))
      .map((meter): (string | null)[] => JSON.parse(meter.slice(prefix.length)));
    return holders
      .filter(({ length }) => length === (limit.per === "user" ? 2 : 1))
      .map(([tenant, user]) => ({ tenant: tenant ?? undefined, user: user ?? undefined }));
  };
  return [...budget.limits.values()].flat().flatMap((limit) =>
    holdersOf(limit).map((holder) => {
      const { quantity, span, most } = limit;
      const used = usage.get(meterOf(budget.id, limit, holder)) ?? 0n;
      const text = (amount: bigint): string => amountText(quantity, amount);
      return {
        budget: budget.id,
        quantity,
        span,
        ...holder,
        limit: text(most),
        used: text(used),
        left: text(used > most ? 0n : most - used),
      };
    }),
  );
}
