/** What the journal shows was granted, and what was used. */
import { LRUCache } from "lru-cache";
import type { Limit } from "../../model/meters.ts";
import type { JournalRecord } from "../../model/records.ts";
import { isTokenCode, Refusal } from "../../model/refusal.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Rule } from "../../policy/rule.ts";
import type { Agent, Step } from "../../policy/workflow.ts";
import type { PastCall, PastGrant, PastRun, Reader } from "../replay/history.ts";
import { isOwnCall, kindOf, priceOf } from "../replay/recorded.ts";
import { Tally } from "../replay/tally.ts";
import { TermBook } from "../replay/terms.ts";

/** A model can make up tool names without end. */
const MOST_REFUSAL_KINDS = 1000;

export interface Use {
  /** Runs that had it to hand: a step that could be entered, or a tool in a grant. */
  offered: number;
  /** Runs that used it. */
  runs: number;
  /** Calls in one run, or a meter's reading. */
  peak: bigint;
  /** How long after its grant's issue the latest call came. */
  latestMs: number;
  /** A request for a narrower grant or a service's token named it, and could be refused if it changed. */
  isAskedFor: boolean;
}

export interface RepeatedRefusal {
  agent: string;
  step: string;
  tool: string;
  code: string;
  calls: number;
  /** Of the last one. */
  decision: string;
}

type Subject = Agent | Step | Rule | Limit;

export class Usage implements Reader {
  readonly refusals = new LRUCache<string, RepeatedRefusal>({ max: MOST_REFUSAL_KINDS });
  /** By `BUDGET/KIND`, why its meters' peaks are not to be trusted. */
  readonly unmeasured = new Map<string, string>();
  readonly book: TermBook;
  readonly #uses = new Map<Subject, Use>();
  readonly #tally = new Tally();
  /** What each run has been counted for. */
  readonly #counted = new WeakMap<PastRun, Set<unknown>>();

  constructor(private readonly policy: Policy) {
    this.book = new TermBook(policy);
  }

  of(subject: Subject): Use {
    const use = this.#uses.get(subject) ?? { offered: 0, runs: 0, peak: 0n, latestMs: 0, isAskedFor: false };
    this.#uses.set(subject, use);
    return use;
  }

  granted(
    { grant, run, version }: PastGrant,
    record: Extract<JournalRecord, { kind: "grant" | "exchange" }>,
  ): void {
    const agent = this.policy.agents.get(grant.agent);
    const step = agent?.steps.get(grant.step);
    if (!agent || !step) return;
    const rules = record.tools.flatMap((tool) => step.rules.get(tool) ?? []);
    if (record.kind === "exchange" || grant.delegation || grant.requested !== undefined)
      for (const subject of [step, ...rules]) this.of(subject).isAskedFor = true;
    if (agent.budget && grant.delegation?.links.at(-1)?.budget !== undefined)
      for (const quantity of agent.budget.limits.keys())
        this.unmeasured.set(
          `${agent.budget.id}/${kindOf(quantity)}`,
          "sub-agents' budgets must fit within it",
        );

    if (this.#countRun(run, agent)) {
      // A step that was added later has had no chance to be used.
      for (const name of version?.agents.get(agent.name)?.steps.keys() ?? []) {
        const known = agent.steps.get(name);
        if (known) this.of(known).offered++;
      }
    }
    if (this.#countRun(run, step)) for (const rule of rules) this.of(rule).offered++;
  }

  called(call: PastCall): void {
    const { record, grant, run } = call;
    const agent = this.policy.agents.get(grant.agent);
    const step = agent?.steps.get(grant.step);
    const { tool: id = "", code, decision } = record;
    if (code !== undefined && code !== "approval_required") {
      if (isTokenCode(code)) return;
      const kind = { agent: grant.agent, step: grant.step, tool: id, code };
      const key = JSON.stringify(kind);
      this.refusals.set(key, { ...kind, calls: (this.refusals.get(key)?.calls ?? 0) + 1, decision });
      return;
    }
    const tool = this.policy.catalog.tools.get(id);
    if (!agent || !step || !tool) return;
    this.#countRun(run, step);
    const terms = isOwnCall(record) ? undefined : this.book.termsOf(agent.name, step.name, id);
    if (terms) {
      this.#countRun(run, terms.rule);
      for (const use of [this.of(step), this.of(terms.rule)])
        use.latestMs = Math.max(use.latestMs, call.timeMs - call.issuedAt);
    }
    if (!record.allowed || !(terms || isOwnCall(record))) return;

    try {
      // Calls are counted even where no rule limits them yet.
      const permit = { tool: id, ttl_ms: Infinity, ...terms?.permit, calls: Number.MAX_SAFE_INTEGER };
      const { charges, unknown } = priceOf(this.policy, tool, permit, call);
      for (const kind of unknown)
        this.unmeasured.set(`${agent.budget?.id}/${kind}`, `the journal lacks what a call of ${id} took`);
      for (const charge of charges) {
        const isCalls = kindOf(charge.limit.quantity) === "calls";
        // A sub-agent's own limits are not in the file.
        if (!isCalls && !agent.budget?.limits.get(charge.limit.quantity)?.includes(charge.limit)) continue;
        const subject = isCalls ? (terms?.rule as Rule) : charge.limit;
        const [use, reading] = [this.of(subject), this.#tally.readingWith(charge, call)];
        if (reading > use.peak) use.peak = reading;
        this.#countRun(run, subject);
      }
      this.#tally.add(charges, call);
    } catch (error) {
      // Today's budget refuses that call already.
      if (!(error instanceof Refusal)) throw error;
    }
  }

  unsent(decision: string): void {
    this.#tally.release(decision);
  }

  /** Returns whether the run is new to the subject. */
  #countRun(run: PastRun, subject: Subject): boolean {
    const counted = this.#counted.get(run) ?? new Set();
    if (counted.has(subject)) return false;
    this.#counted.set(run, counted.add(subject));
    this.of(subject).runs++;
    return true;
  }
}
