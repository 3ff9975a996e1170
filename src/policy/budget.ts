import type { Config } from "../config/load.ts";
import type { Path } from "../config/problems.ts";
import type { BudgetSpec } from "../config/schema.ts";
import { type Endpoint, matchesHost, normalHostPattern } from "../model/hosts.ts";
import { listOf, type Numeric } from "../model/json.ts";
import { type Limit, moneyUnits, SPANS, type Span } from "../model/meters.ts";

type LimitsSpec = Partial<Record<Span, Numeric>> & { per?: "user" | "tenant" };

export class Budget {
  /** By quantity: `writes`, `irreversible`, `messages`, `spend.USD` or `destinations.PATTERN`. */
  readonly limits = new Map<string, Limit[]>();
  /** The most specific first. */
  readonly #hostPatterns: string[] = [];

  constructor(
    readonly id: string,
    spec: BudgetSpec,
    config: Config,
  ) {
    const add = (quantity: string, written: LimitsSpec | LimitsSpec[] | undefined, ...key: Path): void => {
      if (written)
        this.limits.set(
          quantity,
          limitsOf(quantity, listOf(written), config.sourceOf(["budgets", id, ...key])),
        );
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

  /** The quantity that calls to `endpoint` count under, if it is a destination at all. */
  destinationOf(endpoint: Endpoint): string | undefined {
    const pattern = this.#hostPatterns.find((candidate) => matchesHost(candidate, endpoint));
    return pattern && `destinations.${pattern}`;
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
