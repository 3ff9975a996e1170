/** Calls that spend a chosen amount. */
import { unitsOf } from "../../../gateway/charges.ts";
import { presentAt } from "../../../model/dotted.ts";
import { type Json, own } from "../../../model/json.ts";
import type { Sample } from "../results.ts";
import type { Target } from "../target.ts";

/** By quantity, such as `spend.USD`. Worked out here, so that a fault in the gateway's sums shows. */
export function spendOf({ tool, args, price = 1 }: Sample): Map<string, bigint> {
  const totals = new Map<string, bigint>();
  for (const spend of tool.spend) {
    const currency = String(spend.currency ?? presentAt(args, spend.currency_arg ?? "")[0]).toUpperCase();
    const quantity = `spend.${currency}`;
    for (const value of spend.arg === undefined ? [spend.amount ?? price] : presentAt(args, spend.arg))
      totals.set(quantity, (totals.get(quantity) ?? 0n) + (unitsOf(spend, currency, value) ?? 0n));
  }
  return totals;
}

/** Calls that the rule allows: with about these amounts, with the largest, and then with any. */
export function callsSpending(target: Target, amounts: number[]): Sample[] {
  const { tool, args, permit } = target;
  const spend = tool.spend.find(({ amount }) => amount === undefined);
  if (!spend) return [target];
  // Currencies have up to three minor digits, and the caller picks by what each call turns out to cost.
  const scales = spend.unit === "minor" ? [1000, 100, 1] : [1];
  const numbers = amounts.flatMap((amount) =>
    scales.map((scale) => (scale > 1 ? Math.round(amount * scale) : amount)),
  );
  const name = spend.arg;
  if (name === undefined) return [...numbers.map((price) => ({ tool, args, price })), target];
  const bounds =
    own(permit.args, name)?.conditions.flatMap(({ kind, bound }) => (kind === "max" ? [bound] : [])) ?? [];
  const preferred = [...numbers, ...bounds].flatMap((number): Json[] => [number, number.toString()]);
  return target.allowedValues(name, preferred).flatMap((value) => target.with(name, [value]) ?? []);
}
