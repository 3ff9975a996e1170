/** From use to the changes that it supports. */
import type { Path } from "../../config/problems.ts";
import { normalHostPattern } from "../../model/hosts.ts";
import { listOf } from "../../model/json.ts";
import { amountText, type Span, windowMsOf } from "../../model/meters.ts";
import { listSome, plural } from "../../model/text.ts";
import { describeDuration, MINUTE_MS } from "../../model/time.ts";
import type { Budget } from "../../policy/budget.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Rule } from "../../policy/rule.ts";
import type { Agent, Step } from "../../policy/workflow.ts";
import { describeLimit } from "../replay/judge.ts";
import { kindOf } from "../replay/recorded.ts";
import type { Terms } from "../replay/terms.ts";
import type { Usage } from "./usage.ts";
import type { Edit } from "./yaml-edits.ts";

/** A window's peak means little until the journal spans this many of them. */
const FEWEST_WINDOWS = 7;

export interface Settings {
  minRuns: number;
  /** In percent. */
  headroom: number;
  agent?: string;
}

/** Edits that are made together or not at all. */
export interface Cut {
  kind: "steps" | "tools" | "calls" | "lifetime" | "budget";
  message: string;
  /** How many runs it rests on. */
  runs: number;
  /** The steps or the tools that go. */
  removes?: string[];
  path: Path;
  edits: Edit[];
}

export class Cutter {
  readonly cuts: Cut[] = [];
  /** What is left as it is, and why. */
  readonly notes: string[] = [];

  constructor(
    private readonly policy: Policy,
    private readonly usage: Usage,
    private readonly settings: Settings,
    /** From the journal's first call to its last. */
    private readonly spanMs: number,
  ) {
    const agents = [...policy.agents.values()];
    const chosen = agents.filter(({ name }) => name === (settings.agent ?? name));
    for (const agent of chosen) {
      if (this.#isKnown(agent)) this.#cutAgent(agent);
      else this.notes.push(`${agent.name} has ${this.#tooFew(agent)}.`);
    }
    for (const budget of new Set(chosen.flatMap((agent) => (this.#isKnown(agent) && agent.budget) || []))) {
      const other = agents.find(
        (agent) => agent.budget === budget && !(chosen.includes(agent) && this.#isKnown(agent)),
      );
      if (other)
        this.notes.push(`The budget ${budget.id} also serves ${other.name}, which is left as it is.`);
      else this.#cutBudget(budget);
    }
  }

  #isKnown(subject: Agent | Step | Rule): boolean {
    return this.usage.of(subject).runs >= this.settings.minRuns;
  }

  #tooFew(subject: Agent | Step): string {
    return `too little evidence: ${plural(this.usage.of(subject).runs, "run")}, and ${this.settings.minRuns} are needed`;
  }

  #isUnused(subject: Step | Rule): boolean {
    const { offered, runs, isAskedFor } = this.usage.of(subject);
    return runs === 0 && !isAskedFor && offered >= this.settings.minRuns;
  }

  #cutAgent(agent: Agent): void {
    const steps = [...agent.steps.values()];
    const unused = steps.filter((step) => step.name !== agent.start && this.#isUnused(step));
    const kept = steps.filter((step) => !unused.includes(step));
    const removes = unused.map(({ name }) => name);
    if (unused.length > 0) {
      const edges = kept.flatMap(({ path, next }) =>
        next.some((name) => removes.includes(name))
          ? { path: [...path, "next"], set: next.filter((name) => !removes.includes(name)) }
          : [],
      );
      this.cuts.push({
        kind: "steps",
        message: `${agent.name} loses ${plural(removes.length, "step")} that no run entered: ${listSome(removes, 50)}`,
        runs: Math.min(...unused.map((step) => this.usage.of(step).offered)),
        removes,
        path: ["agents", agent.name],
        edits: [...unused.map(({ path }) => ({ path, into: [] })), ...edges],
      });
    }
    for (const step of kept) {
      if (!this.#isKnown(step)) {
        this.notes.push(`The step ${step.name} of ${agent.name} has ${this.#tooFew(step)}.`);
        continue;
      }
      const where = `In ${step.name}, ${agent.name}`;
      const rules = [...step.rules.values()].filter(
        (rule) => this.#termsOf(agent, step, rule).permit.calls !== 0,
      );
      this.#removeTools(
        where,
        step,
        rules.filter((rule) => this.#isUnused(rule)),
      );
      const cuttable = rules.filter((rule) => this.#isKnown(rule) && !this.usage.of(rule).isAskedFor);
      for (const rule of cuttable) this.#cutCalls(where, this.#termsOf(agent, step, rule));
      this.#cutLifetimes(where, step, cuttable);
      const rare = rules
        .filter((rule) => !this.#isKnown(rule) && !this.#isUnused(rule))
        .map(({ tool }) => tool.id);
      if (rare.length > 0) this.notes.push(`${where} has too little evidence on ${listSome(rare)}.`);
      if (this.usage.of(step).isAskedFor)
        this.notes.push(
          `${where} keeps the tools and the lifetime that narrower grants or service tokens were given.`,
        );
    }
  }

  #termsOf(agent: Agent, step: Step, { tool }: Rule): Terms {
    return this.usage.book.termsOf(agent.name, step.name, tool.id) as Terms;
  }

  #removeTools(where: string, step: Step, unused: Rule[]): void {
    if (unused.length === 0) return;
    const allow = [...step.path, "allow"];
    const kept = [...step.rules.values()].filter((rule) => !unused.includes(rule));
    const patterns = new Map(
      unused.flatMap(({ clauses }) => clauses.map(({ pattern, spec }) => [pattern, spec])),
    );
    // A pattern gives way to the tools that it still serves. Where its terms would have to merge with another's, it stays.
    const serves = (pattern: string): Rule[] =>
      kept.filter(({ clauses }) => clauses.some((clause) => clause.pattern === pattern));
    const staying = new Set(
      [...patterns]
        .filter(
          ([pattern, spec]) =>
            Object.keys(spec).length > 0 && serves(pattern).some(({ clauses }) => clauses.length > 1),
        )
        .map(([pattern]) => pattern),
    );
    // An unused tool that stays listed keeps all of its terms.
    for (const pattern of staying) {
      for (const { clauses } of unused)
        if (clauses.some((clause) => clause.pattern === pattern))
          for (const clause of clauses) staying.add(clause.pattern);
    }
    const goes = (pattern: string): boolean => patterns.has(pattern) && !staying.has(pattern);
    const edits: Edit[] = [...patterns.keys()].filter(goes).map((pattern) => ({
      path: [...allow, pattern],
      into: serves(pattern)
        .filter(
          ({ clauses }) => clauses[0]?.pattern === pattern && clauses.every((clause) => goes(clause.pattern)),
        )
        .map(({ tool }) => tool.id),
    }));
    for (const { tool, clauses } of unused)
      if (!clauses.every(({ pattern }) => goes(pattern)))
        edits.push({ path: [...allow, tool.id, "calls"], set: 0 });
    const removes = unused.map(({ tool }) => tool.id);
    this.cuts.push({
      kind: "tools",
      message: `${where} loses ${plural(removes.length, "tool")} that no run used: ${listSome(removes, 50)}`,
      runs: Math.min(...unused.map((rule) => this.usage.of(rule).offered)),
      removes,
      path: allow,
      edits,
    });
  }

  #cutCalls(where: string, { step, rule, permit }: Terms): void {
    const { peak, runs } = this.usage.of(rule);
    const calls = Number(this.#withHeadroom(peak));
    if (peak === 0n || calls >= (permit.calls ?? Infinity)) return;
    const path = [...step.path, "allow", rule.tool.id, "calls"];
    const message = `${where} gets ${calls} calls of ${rule.tool.id}, not ${permit.calls ?? "any number"}: the most was ${peak}`;
    this.cuts.push({ kind: "calls", message, runs, path, edits: [{ path, set: calls }] });
  }

  /** One cut, since no rule may outlast its step. */
  #cutLifetimes(where: string, step: Step, cuttable: Rule[]): void {
    const edits: Edit[] = [];
    const parts: string[] = [];
    const cut = (subject: Step | Rule, name: string, path: Path, ttlMs: number, leastMs = 0): number => {
      const { latestMs } = this.usage.of(subject);
      const neededMs = Math.max(Number(this.#withHeadroom(BigInt(latestMs + 1))), leastMs);
      const minutes = Math.ceil(neededMs / MINUTE_MS);
      if (minutes * MINUTE_MS >= ttlMs) return ttlMs;
      edits.push({ path: [...path, "ttl"], set: `${minutes}m` });
      parts.push(
        `${plural(minutes, "minute")} for ${name}, not ${describeDuration(ttlMs)}: the latest call came after ${describeDuration(latestMs)}`,
      );
      return minutes * MINUTE_MS;
    };
    const stated = [...step.rules.values()]
      .filter((rule) => !this.#isUnused(rule) || rule.clauses.length > 1)
      .flatMap((rule) =>
        rule.clauses.flatMap(({ pattern, spec: { ttl } }) =>
          ttl !== undefined && pattern === rule.tool.id && cuttable.includes(rule)
            ? cut(rule, pattern, [...step.path, "allow", pattern], ttl)
            : (ttl ?? []),
        ),
      );
    const { runs, isAskedFor } = this.usage.of(step);
    // A step without calls says nothing of how long it is held.
    if (!isAskedFor && cuttable.length > 0)
      cut(step, "its grant", step.path, step.ttlMs, Math.max(0, ...stated));
    if (edits.length > 0)
      this.cuts.push({
        kind: "lifetime",
        message: `${where} gets ${parts.join("; and ")}`,
        runs,
        path: step.path,
        edits,
      });
  }

  #cutBudget({ id, limits }: Budget): void {
    const { spend, destinations, ...counts } = this.policy.config.spec.budgets[id] ?? {};
    const written = [
      ...Object.entries(counts).map(([name, spec]) => ({ quantity: name, key: [name], spec })),
      ...Object.entries(spend ?? {}).map(([name, spec]) => ({
        quantity: `spend.${name}`,
        key: ["spend", name],
        spec,
      })),
      ...Object.entries(destinations ?? {}).map(([host, spec]) => ({
        quantity: `destinations.${normalHostPattern(host)}`,
        key: ["destinations", host],
        spec,
      })),
    ];
    for (const { quantity, key, spec } of written) {
      for (const limit of limits.get(quantity) ?? []) {
        const { peak, runs } = this.usage.of(limit);
        const unmeasured = this.usage.unmeasured.get(`${id}/${kindOf(quantity)}`);
        const obstacle =
          unmeasured ??
          (runs < this.settings.minRuns
            ? `it counted ${plural(runs, "run")}`
            : this.spanMs < FEWEST_WINDOWS * (windowMsOf(limit.span) ?? 0) &&
              `the journal spans less than ${FEWEST_WINDOWS} ${limit.span}s`);
        if (obstacle) this.notes.push(`The budget ${id} keeps ${describeLimit(limit)}: ${obstacle}.`);
        const most = this.#withHeadroom(peak);
        if (obstacle || peak === 0n || most >= limit.most) continue;
        const index = listOf<Partial<Record<Span | "per", unknown>>>(spec ?? []).findIndex(
          (entry) =>
            entry[limit.span] !== undefined &&
            (limit.span === "run" || (entry.per ?? "budget") === limit.per),
        );
        const path = ["budgets", id, ...key, ...(Array.isArray(spec) ? [index] : []), limit.span];
        const text = (amount: bigint): string => amountText(quantity, amount);
        const message = `The budget ${id} gets ${describeLimit({ ...limit, most })}, not ${text(limit.most)}: the most was ${text(peak)}`;
        this.cuts.push({ kind: "budget", message, runs, path, edits: [{ path, set: Number(text(most)) }] });
      }
    }
  }

  /** Rounded up to two significant digits, as a person would write it. */
  #withHeadroom(peak: bigint): bigint {
    const least = (peak * BigInt(100 + this.settings.headroom) + 99n) / 100n;
    const unit = 10n ** BigInt(Math.max(String(least).length - 2, 0));
    return ((least + unit - 1n) / unit) * unit;
  }
}
