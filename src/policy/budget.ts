import type { Config } from "../config/load.ts";
import type { Path } from "../config/problems.ts";
import type { BudgetSpec } from "../config/schema.ts";
import type { Link } from "../model/grant.ts";
import { type Endpoint, hostPatternCovers, normalHostPattern } from "../model/hosts.ts";
import { listOf, type Numeric } from "../model/json.ts";
import { type Limit, moneyUnits, SPANS, type Span } from "../model/meters.ts";

type LimitsSpec = Partial<Record<Span, Numeric>> & { per?: "user" | "tenant" };

const DESTINATIONS = "destinations.";

export function destinationQuantity({ host, port }: Endpoint): string {
  return `${DESTINATIONS}${host}:${port}`;
}

export function fileBudget(id: string, spec: BudgetSpec, config: Config): Budget {
  return new Budget(id, spec, (key) => config.sourceOf(["budgets", id, ...key]));
}

export function linkBudget({ grant, budget }: Link): Budget | undefined {
  return budget ? new Budget(grant, budget as BudgetSpec, () => `the manifest of ${grant}`, true) : undefined;
}

export class Budget {
  /** By quantity: `writes`, `irreversible`, `messages`, `spend.USD` or `destinations.PATTERN`. */
  readonly limits = new Map<string, Limit[]>();
  /** The most specific first. */
  readonly #hostPatterns: string[] = [];

  constructor(
    readonly id: string,
    spec: BudgetSpec,
    sourceOf: (key: Path) => string,
    /** For a sub-agent's budget: it narrows only what it states. */
    readonly isPartial = false,
  ) {
    const add = (quantity: string, written: LimitsSpec | LimitsSpec[] | undefined, ...key: Path): void => {
      if (written) this.limits.set(quantity, limitsOf(quantity, listOf(written), sourceOf(key)));
    };
    for (const quantity of ["writes", "irreversible", "messages"] as const)
      add(quantity, spec[quantity], quantity);
    for (const [currency, written] of Object.entries(spec.spend))
      add(`spend.${currency}`, written, "spend", currency);
    for (const [host, written] of Object.entries(spec.destinations)) {
      const pattern = normalHostPattern(host) as string;
      add(`destinations.${pattern}`, written, "destinations", host);
      this.#hostPatterns.push(pattern);
    }
    this.#hostPatterns.sort(
      (a, b) => Number(a.startsWith("*")) - Number(b.startsWith("*")) || b.length - a.length,
    );
  }

  /** Whether some quantity whose name starts so has a limit. */
  bounds(prefix: string): boolean {
    return [...this.limits].some(([quantity, limits]) => quantity.startsWith(prefix) && limits.length > 0);
  }

  /**
   * The quantity under which this budget counts `spend.USD`, `destinations.HOST:PORT` and so on. Undefined for
   * a currency or a destination that it does not allow at all.
   */
  covering(quantity: string): string | undefined {
    if (quantity.startsWith("spend."))
      return this.limits.get(quantity)?.length || (this.isPartial && !this.bounds("spend."))
        ? quantity
        : undefined;
    if (!quantity.startsWith(DESTINATIONS) || (this.isPartial && this.#hostPatterns.length === 0))
      return quantity;
    const pattern = this.#hostPatterns.find((candidate) =>
      hostPatternCovers(candidate, quantity.slice(DESTINATIONS.length)),
    );
    return pattern && DESTINATIONS + pattern;
  }

  get hostPatterns(): readonly string[] {
    return this.#hostPatterns;
  }
}

function limitsOf(quantity: string, written: LimitsSpec[], source: string): Limit[] {
  const byMeter = new Map<string, Limit>();
  for (const spec of written) {
    for (const span of SPANS) {
      const amount = spec[span]?.toString();
      if (amount === undefined) continue;
      const most = quantity.startsWith("spend.") ? (moneyUnits(amount) ?? 0n) : BigInt(amount);
      const per = (span !== "run" && spec.per) || "budget";
      const rival = byMeter.get(`${span}/${per}`);
      if (!rival || most < rival.most) byMeter.set(`${span}/${per}`, { quantity, span, per, most, source });
    }
  }
  return [...byMeter.values()];
}
