/** What a call takes from which meters. */

import { code as currencyByCode } from "currency-codes";
import type { SpendSpec } from "../config/schema.ts";
import { addressesIn } from "../model/addresses.ts";
import { leavesAt, presentAt } from "../model/dotted.ts";
import { type Endpoint, endpointOf } from "../model/hosts.ts";
import { isNumeric, type Json, type JsonObject, stringifyJson } from "../model/json.ts";
import { amountText, type Charge, meterOf, moneyUnits, type Shortfall } from "../model/meters.ts";
import { Refusal } from "../model/refusal.ts";
import type { Permit } from "../model/scope.ts";
import { listSome, shorten } from "../model/text.ts";
import { describeDuration } from "../model/time.ts";
import { destinationQuantity } from "../policy/budget.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Capability, Route } from "./capability.ts";
import type { Checked } from "./ticket.ts";

/** Amounts by the budget's quantities. */
export type Cost = Map<string, bigint>;

/** The quantity that counts the calls made under a standing approval. */
export const STANDING_USES = "standing";

export function callsCharge(meter: string, quantity: string, most: number, source: string): Charge {
  return { meter, amount: 1n, limit: { quantity, span: "run", per: "budget", most: BigInt(most), source } };
}

export function routeOf(capability: Capability, tool: Tool, permit: Permit): Route {
  let route = capability.routes.get(tool.id);
  if (route) return route;
  const { grant, policy, step } = capability;
  const rule = policy.sourceOf(step, tool.id);
  const { delegation } = grant;
  // A sub-agent's call counts for the step, and for each link above it.
  const counts = [
    [grant.step, delegation ? delegation.stepCalls[tool.id] : permit.calls] as const,
    ...(delegation?.links ?? []).map((link) => [link.grant, link.calls[tool.id]] as const),
  ];
  const calls = counts.flatMap(([holder, most]) =>
    most === undefined
      ? []
      : callsCharge(`${grant.run}/${holder}/${tool.id}`, `calls.${tool.listedName}`, most, rule),
  );
  route = { rule, calls, charges: [...calls] };
  if (tool.effect !== "read") route.charges.push(...chargesOn(capability, "writes", 1n));
  if (tool.effect === "irreversible") route.charges.push(...chargesOn(capability, "irreversible", 1n));
  capability.routes.set(tool.id, route);
  return route;
}

/** What depends on the arguments, and on where the call goes. Undefined if nothing does. */
export function costOf(
  capability: Capability,
  tool: Tool,
  args: JsonObject,
  previewed?: Json,
): Cost | undefined {
  const { recipients, urls } = tool.spec;
  if (!tool.endpoint && recipients.length + urls.length + tool.spend.length === 0) return undefined;
  const cost: Cost = new Map();
  const add = (quantity: string, amount: bigint): unknown =>
    cost.set(quantity, (cost.get(quantity) ?? 0n) + amount);

  if (tool.endpoint) add(destinationOf(capability, tool.endpoint), 1n);
  for (const name of urls) {
    for (const url of presentAt(args, name)) {
      const endpoint = typeof url === "string" ? endpointOf(url) : undefined;
      if (!endpoint)
        throw new Refusal("destination_not_allowed", `${name} must be a plain http or https URL.`);
      add(destinationOf(capability, endpoint), 1n);
    }
  }
  if (recipients.length > 0) {
    const count = recipients
      .flatMap((name) => presentAt(args, name))
      .reduce<number>((sum, value) => sum + countRecipients(value), 0);
    add("messages", BigInt(Math.max(count, 1)));
  }
  for (const spend of tool.spend) {
    const currency = currencyOf(capability, spend, args);
    add(
      `spend.${currency}`,
      amountOf(spend, currency, spend.preview === undefined ? args : (previewed ?? null)),
    );
  }
  return cost;
}

/** A preview reaches its destination, and a paid read tool costs its price. A dry run spends and sends nothing. */
export function previewCharges(capability: Capability, { tool, args }: Checked): Charge[] {
  const harmless =
    tool.effect === "read" ? tool : { ...tool, spend: [], spec: { ...tool.spec, recipients: [] } };
  return chargesFor(capability, { charges: [] }, costOf(capability, harmless, args));
}

export function destinationCharges(capability: Capability, endpoint: Endpoint): Charge[] {
  return chargesOn(capability, destinationOf(capability, endpoint), 1n);
}

export function chargesFor(
  capability: Capability,
  route: Pick<Route, "charges">,
  cost: Cost | undefined,
): Charge[] {
  if (!cost) return route.charges;
  const charges = [...route.charges];
  for (const [quantity, amount] of cost) {
    for (const charge of chargesOn(capability, quantity, amount)) {
      // Two hosts can fall under one pattern.
      const twin = charges.find(({ meter }) => meter === charge.meter);
      if (twin) twin.amount += amount;
      else charges.push(charge);
    }
  }
  return charges;
}

function chargesOn({ budgets, grant }: Capability, quantity: string, amount: bigint): Charge[] {
  return budgets.flatMap((budget) => {
    const holder = budget.isPartial ? { ...grant, run: `${grant.run}/${budget.id}` } : grant;
    return (
      budget.limits
        .get(budget.covering(quantity) ?? "")
        ?.map((limit) => ({ meter: meterOf(budget.id, limit, holder), amount, limit })) ?? []
    );
  });
}

function destinationOf({ budgets }: Capability, endpoint: Endpoint): string {
  const quantity = destinationQuantity(endpoint);
  const barring = budgets.find((budget) => !budget.covering(quantity));
  if (budgets.length > 0 && !barring) return quantity;
  throw new Refusal(
    "destination_not_allowed",
    `${shorten(endpoint.host, 100)} is not among this run's destinations: ${listSome(barring?.hostPatterns ?? [])}.`,
  );
}

/** Where the text is no list of mail addresses, errs on the side of more. */
function countRecipients(value: Json): number {
  const addresses = typeof value === "string" ? addressesIn(value) : undefined;
  if (addresses) return addresses.length;
  const text = typeof value === "string" ? value : stringifyJson(value);
  const parts =
    typeof value === "string" ? text.split(/[,;\r\n]/).filter((part) => part.trim() !== "").length : 1;
  return Math.max(parts, text.match(/@|(?<!\S)[#+]/g)?.length ?? 0);
}

function currencyOf({ budgets }: Capability, spend: SpendSpec, args: JsonObject): string {
  const [named, ...others] = spend.currency
    ? [spend.currency]
    : new Set(leavesAt(args, spend.currency_arg ?? ""));
  if (typeof named !== "string" || others.length > 0)
    throw new Refusal("invalid_arguments", `${spend.currency_arg} must name one currency.`);
  const currency = named.toUpperCase();
  if (budgets.length > 0 && budgets.every((budget) => budget.covering(`spend.${currency}`))) return currency;
  throw new Refusal("budget_exceeded", `this run has no budget in ${JSON.stringify(shorten(named, 20))}.`, {
    reason: "unlisted_currency",
  });
}

/** Undefined for what is no amount in the tool's unit. */
export function unitsOf(
  { unit }: Pick<SpendSpec, "unit">,
  currency: string,
  value: Json | undefined,
): bigint | undefined {
  const text = isNumeric(value) || typeof value === "string" ? value.toString() : "";
  if (unit === "major") return moneyUnits(text);
  return /^\d+$/.test(text) ? moneyUnits(text, currencyByCode(currency)?.digits) : undefined;
}

/** `source` is the arguments, or the preview's result. */
function amountOf({ arg, preview, amount, unit }: SpendSpec, currency: string, source: Json): bigint {
  const field = arg ?? preview;
  if (unit === "minor" && !currencyByCode(currency))
    throw new Refusal("invalid_arguments", `the minor unit of ${currency} is not known.`);
  let total = 0n;
  for (const value of field === undefined ? [amount] : leavesAt(source, field)) {
    const units = unitsOf({ unit }, currency, value);
    if (units === undefined) {
      const form = unit === "minor" ? "a whole number of minor units" : "a plain decimal number";
      throw new Refusal(
        "invalid_arguments",
        `${arg ?? `the preview's ${preview}`} must be given as ${form}, at least 0, so that it can be counted against the budget.`,
      );
    }
    total += units;
  }
  return total;
}

export function budgetExceeded({ charge: { limit, amount }, left, retryAfterMs }: Shortfall): Refusal {
  const text = (units: bigint): string => amountText(limit.quantity, units);
  const [kind, subject] = limit.quantity.split(/\.(.*)/);
  const unit =
    {
      spend: subject,
      calls: `calls of ${subject}`,
      destinations: `calls to ${subject}`,
      irreversible: "irreversible calls",
    }[kind as string] ?? kind;
  const span =
    kind === "calls"
      ? "in this step"
      : `per ${limit.span}${limit.per === "budget" ? "" : ` and ${limit.per}`}`;
  const retryAfterSeconds = retryAfterMs && Math.ceil(retryAfterMs / 1000);
  const advice = retryAfterSeconds
    ? `Try again in ${describeDuration(retryAfterSeconds * 1000)}.`
    : "Waiting will not help.";
  const message = `the limit is ${text(limit.most)} ${unit} ${span}; this call needs ${text(amount)}, and ${text(left)} is left. ${advice}`;
  return new Refusal("budget_exceeded", message, {
    rule: limit.source,
    reason: `${limit.quantity}/${limit.span}`,
    retryAfterSeconds,
  });
}
