/** The most that an agent can spend, send and write. Undefined stands for no bound. */

import type { SpendSpec } from "../../config/schema.ts";
import { unitsOf } from "../../gateway/charges.ts";
import { listedValues } from "../../model/constraint.ts";
import { own } from "../../model/json.ts";
import { amountText, type Limit, windowMsOf } from "../../model/meters.ts";
import { DAY_MS } from "../../model/time.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Agent } from "../../policy/workflow.ts";
import type { Allowance } from "../reach.ts";

type Most = bigint | undefined;

export interface Bound {
  /** `writes`, `irreversible`, `messages` or `spend.USD`. */
  quantity: string;
  run: Most;
  /** In any 24 hours, over all runs. */
  day: Most;
  /** Where windows count each user or tenant apart. */
  dayEach?: { per: "user" | "tenant"; most: bigint };
}

function least(values: Most[]): Most {
  return values.reduce((a, b) => (a === undefined || (b !== undefined && b < a) ? b : a), undefined);
}

function total(values: Most[]): Most {
  return values.reduce((a, b) => (a === undefined || b === undefined ? undefined : a + b), 0n);
}

function times(a: Most, b: Most): Most {
  return a === 0n || b === 0n ? 0n : a === undefined || b === undefined ? undefined : a * b;
}

export function boundsOf(policy: Policy, agent: Agent, allowances: Allowance[]): Bound[] {
  const limits = agent.budget?.limits ?? new Map<string, Limit[]>();
  const perRun = (quantity: string): Most => limits.get(quantity)?.find(({ span }) => span === "run")?.most;
  const executed = allowances.filter(({ permit }) => !permit.preview_only);
  const callsOf = ({ permit, tool }: Allowance): Most =>
    least([
      permit.calls === undefined ? undefined : BigInt(permit.calls),
      tool.effect === "read" ? undefined : perRun("writes"),
      tool.effect === "irreversible" ? perRun("irreversible") : undefined,
    ]);
  const sum = (each: (allowance: Allowance) => Most): Most =>
    total(executed.map((allowance) => times(callsOf(allowance), each(allowance))));
  // Remit's own previews and look-ups are not counted as calls, so only the budget bounds a paid one.
  const helpers = allowances.flatMap(({ tool }) => ownCallsFor(policy, tool));
  const spends = (currency: string): Most => {
    const isIn = (spend: SpendSpec): boolean => (spend.currency ?? currency) === currency;
    if (helpers.some((tool) => tool.spend.some(isIn))) return undefined;
    return sum((allowance) =>
      total(allowance.tool.spend.filter(isIn).map((spend) => largestAmount(allowance, spend, currency))),
    );
  };

  const demands = new Map<string, Most>([
    ...[...limits.keys()]
      .filter((quantity) => quantity.startsWith("spend."))
      .map((quantity) => [quantity, spends(quantity.slice("spend.".length))] as const),
    [
      "messages",
      helpers.some(({ spec }) => spec.recipients.length > 0)
        ? undefined
        : sum(({ tool }) => (tool.spec.recipients.length > 0 ? undefined : 0n)),
    ],
    ["writes", sum(({ tool }) => (tool.effect === "read" ? 0n : 1n))],
    ["irreversible", sum(({ tool }) => (tool.effect === "irreversible" ? 1n : 0n))],
  ]);
  return [...demands].map(([quantity, demand]) => {
    const counting = [
      ...(limits.get(quantity) ?? []),
      ...((quantity === "irreversible" && limits.get("writes")) || []),
    ];
    const run = least([demand, ...counting.map(({ span, most }) => (span === "run" ? most : undefined))]);
    return { quantity, run, ...(run === 0n ? { day: 0n } : daily(policy, agent, counting)) };
  });
}

/** Nothing limits how many runs start, so only windows bound a day. */
function daily({ config: { spec } }: Policy, agent: Agent, limits: Limit[]): Pick<Bound, "day" | "dayEach"> {
  const inADay = (per: Limit["per"]): Most =>
    least(
      limits.map((limit) =>
        limit.per === per && limit.span !== "run"
          ? limit.most * BigInt(DAY_MS / (windowMsOf(limit.span) ?? DAY_MS))
          : undefined,
      ),
    );
  const users = Object.values(spec.users);
  const isClosed = !agent.assertedRoles && Object.keys(spec.identity.users).length === 0;
  const holders = { user: users.length, tenant: new Set(users.map(({ tenant }) => tenant)).size };
  const each = (["user", "tenant"] as const).flatMap((per) => {
    const most = inADay(per);
    return most === undefined ? [] : { per, most };
  });
  return {
    day: least([
      inADay("budget"),
      ...each.map(({ per, most }) => (isClosed ? most * BigInt(holders[per]) : undefined)),
    ]),
    dayEach: each[0],
  };
}

/** The read tools that Remit calls by itself for a call of `tool`. */
export function ownCallsFor({ catalog, config }: Policy, tool: Tool): Tool[] {
  const types = [...Object.values(tool.spec.objects), ...(tool.spec.finds ? [tool.spec.finds] : [])];
  const lookUps = types.flatMap(
    ({ type }) => catalog.tools.get(config.spec.objects[type]?.lookup?.tool ?? "") ?? [],
  );
  const previewer = catalog.previewerOf(tool);
  return previewer === tool ? lookUps : [previewer, ...lookUps];
}

function largestAmount({ tool, permit }: Allowance, spend: SpendSpec, currency: string): Most {
  if (spend.amount !== undefined) return unitsOf(spend, currency, spend.amount);
  const name = spend.arg ?? "";
  const constraint = own(permit.args, name);
  // A list adds up its amounts, however many it has.
  const parts = name
    .split(".")
    .map((_, index, all) => tool.shape?.at(all.slice(0, index + 1).join("."))?.types);
  if (!constraint || parts.some((types) => !types || types.has("array"))) return undefined;
  const literal = { conditions: constraint.conditions.filter(({ kind }) => kind !== "unbound") };
  const listed = listedValues(literal, 0)?.map((value) => unitsOf(spend, currency, value) ?? 0n);
  const maxima = literal.conditions.map((condition) =>
    condition.kind === "max" ? unitsOf(spend, currency, condition.bound) : undefined,
  );
  return least([listed?.toSorted((a, b) => Number(a - b)).at(-1), ...maxima]);
}

export function boundText(quantity: string, most: Most): string {
  return most === undefined ? "unlimited" : amountText(quantity, most);
}
