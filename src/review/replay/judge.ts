/** Puts a past call to one configuration, as far as its record allows. */
import { isAbsolute } from "node:path";
import { type Constraint, describeConstraint } from "../../model/constraint.ts";
import type { Inputs } from "../../model/grant.ts";
import { canonicalJson, listOf, own } from "../../model/json.ts";
import { amountText, type Charge, type Limit } from "../../model/meters.ts";
import { FOUND } from "../../model/objects.ts";
import { Refusal, type RefusalCode } from "../../model/refusal.ts";
import { RequestError } from "../../model/request-error.ts";
import { findViolation, isCurrent, type Permit } from "../../model/scope.ts";
import { allowsTable } from "../../model/tables.ts";
import { describeDuration } from "../../model/time.ts";
import { BindingError } from "../../policy/bind-constraint.ts";
import type { Tool } from "../../policy/catalog.ts";
import { lookupIn } from "../../policy/inputs.ts";
import type { Policy } from "../../policy/policy.ts";
import { grantedPermit } from "../../policy/rule.ts";
import type { PastCall } from "./history.ts";
import { isKept, isOwnCall, kindOf, priceOf } from "./recorded.ts";
import { Tally } from "./tally.ts";
import { type Doubt, doubtAbout, TermBook, type Terms } from "./terms.ts";

/** Its reasons hold no value from the call, so that like calls can be counted together. */
export interface Judgement {
  /** The first, in the pipeline's order. */
  refusal?: { code: RefusalCode; why: string };
  /** Absent where the tool is not granted at all. */
  doubts?: Doubt[];
  charges: Charge[];
}

export class Judge {
  readonly tally = new Tally();
  readonly book: TermBook;
  /** `BUDGET/KIND`, for each kind of meter that has missed a charge. */
  readonly #undercounted = new Set<string>();

  constructor(private readonly policy: Policy) {
    this.book = new TermBook(policy);
  }

  /** Without `inputs`, the constraints on its arguments are not tried. */
  judge(call: PastCall, inputs?: Inputs): Judgement {
    const judgement: Judgement = { charges: [] };
    try {
      if (isOwnCall(call.record)) this.#ownCall(call, judgement);
      else this.#grantedCall(call, inputs, judgement);
    } catch (error) {
      if (error instanceof Refusal)
        refuse(judgement, error.code, "its host, currency or amount fits no budget");
      else if (error instanceof RequestError || error instanceof BindingError)
        refuse(judgement, "tool_not_granted", "its user or its inputs would get no grant for this step");
      else throw error;
    }
    return judgement;
  }

  #ownCall(call: PastCall, judgement: Judgement): void {
    const { agent, step } = call.grant;
    const tool = this.policy.catalog.tools.get(call.record.tool ?? "");
    if (!tool || !this.policy.agents.get(agent)?.steps.has(step)) return;
    judgement.doubts = [];
    this.#charge(call, tool, { tool: tool.id, ttl_ms: Infinity }, judgement);
  }

  #grantedCall(call: PastCall, inputs: Inputs | undefined, judgement: Judgement): void {
    const { policy } = this;
    const { grant, record, run } = call;
    const barred = this.#whyUnreachable(call);
    const terms = this.book.termsOf(grant.agent, grant.step, record.tool ?? "");
    if (barred || !terms) {
      refuse(judgement, "tool_not_granted", barred ?? "the step does not allow the tool");
      return;
    }
    const { step, rule, permit, labels } = terms;
    const identity = policy.identify(grant);
    if (!policy.mayUse(identity.roles, rule.tool)) {
      refuse(judgement, "tool_not_granted", "the user's roles do not include the tool");
      return;
    }

    const doubts = [...terms.doubts];
    judgement.doubts = doubts;
    if (labels) doubts.push({ ...labels, isQuiet: !run.holdsLabels });
    if (policy.hasPolicies)
      doubts.push({
        why: "policies are not asked again about the user",
        code: "policy_denied",
        check: canonicalJson(identity),
        isQuiet: true,
      });
    if (grant.requested !== undefined || grant.delegation)
      doubts.push({
        why: "its grant was asked for more narrowly than its step, and that request is not replayed",
        code: "tool_not_granted",
        check: canonicalJson(permit),
      });

    const ageMs = call.timeMs - call.issuedAt;
    if (!isCurrent(permit, ageMs))
      refuse(
        judgement,
        ageMs < step.ttlMs ? "tool_not_granted" : "token_expired",
        `it came more than ${describeDuration(permit.ttl_ms)} after its grant`,
      );
    if (inputs) this.#tryArguments(call, terms, inputs, identity.tenant, judgement);
    const { tables } = permit;
    if (tables && !record.tables)
      doubts.push(doubtAbout("its tables are not kept", "query_not_allowed", permit, { tables }));
    if (tables && record.tables?.some((table) => !allowsTable(tables, table)))
      refuse(judgement, "query_not_allowed", "it names a table that the step may not read");
    this.#charge(call, rule.tool, permit, judgement);
  }

  #whyUnreachable({ grant, run }: PastCall): string | undefined {
    const agent = this.policy.agents.get(grant.agent);
    if (!agent) return "there is no such agent";
    const step = agent.steps.get(grant.step);
    if (!step) return "there is no such step";
    if (grant.delegation && !step.delegate) return "the step cannot start sub-agents";
    if (run.start !== undefined && run.start !== agent.start) return `a run cannot start in ${run.start}`;
    for (const [from, entered] of run.moves) {
      for (const to of entered)
        if (!agent.steps.get(from)?.next.includes(to)) return `a run cannot go from ${from} to ${to}`;
    }
    return undefined;
  }

  #tryArguments(
    call: PastCall,
    { step, rule, permit }: Terms,
    inputs: Inputs,
    tenant: string | undefined,
    judgement: Judgement,
  ): void {
    if (!permit.args) return;
    const known = lookupIn(inputs, { user: call.grant.user, tenant });
    // What the run had found by then is not kept.
    const lookup: typeof known = (reference) => (reference.startsWith(FOUND) ? undefined : known(reference));
    const bindings = { lookup, keepsUnbound: true, folder: this.policy.config.folderOf(step.path) };
    const bound = step.references.length > 0 ? grantedPermit(rule, step.ttlMs, bindings) : permit;
    const values = call.record.checked ?? {};
    for (const [name, constraint] of Object.entries(bound.args ?? {})) {
      const args = { [name]: constraint };
      const has = (kind: string): boolean =>
        constraint.conditions.some((condition) => condition.kind === kind);
      const isUnresolved =
        has("under") &&
        !listOf(own(values, name) ?? [])
          .map(String)
          .every(isAbsolute);
      if (has("unbound") || isUnresolved || !isKept(call, name)) {
        const why = has("unbound") ? `what the run had found for ${name}` : `the value of ${name}`;
        judgement.doubts?.push(doubtAbout(`${why} is not kept`, "argument_not_allowed", permit, { args }));
      } else if (findViolation({ tool: permit.tool, ttl_ms: 0, args }, values, call.timeMs)) {
        const written = describeConstraint(own(permit.args, name) as Constraint);
        refuse(judgement, "argument_not_allowed", `${name} must be ${written}`);
      }
    }
  }

  #charge(call: PastCall, tool: Tool, permit: Permit, judgement: Judgement): void {
    const { charges, unknown } = priceOf(this.policy, tool, permit, call);
    const { budget } = this.policy.agent(call.grant.agent);
    judgement.charges = charges;
    const over = charges.find((charge) => this.tally.readingWith(charge, call) > charge.limit.most);
    if (over) refuse(judgement, "budget_exceeded", `it is over the limit of ${describeLimit(over.limit)}`);

    const doubt = (why: string, limits: Limit[], also?: unknown): unknown =>
      judgement.doubts?.push({
        why,
        code: "budget_exceeded",
        check: canonicalJson([limits.map(describeLimit), also]),
      });
    if (call.record.allowed) for (const kind of unknown) this.#undercounted.add(`${budget?.id}/${kind}`);
    const missed = this.#undercounted.size === 0 ? [] : charges.map(({ limit }) => kindOf(limit.quantity));
    for (const kind of new Set([...unknown, ...missed])) {
      if (!unknown.includes(kind) && !this.#undercounted.has(`${budget?.id}/${kind}`)) continue;
      const limits = [...(budget?.limits.values() ?? [])]
        .flat()
        .filter(({ quantity }) => kindOf(quantity) === kind);
      doubt(`not all that counts as ${kind} is kept`, limits, [
        tool.spend,
        tool.spec.recipients,
        tool.spec.urls,
      ]);
    }
    const perRun = call.run.isPartial ? charges.filter(({ limit }) => limit.span === "run") : [];
    if (perRun.length > 0)
      doubt(
        "the earlier calls of its run were not read",
        perRun.map(({ limit }) => limit),
      );
  }
}

function refuse(judgement: Judgement, code: RefusalCode, why: string): void {
  judgement.refusal ??= { code, why };
}

export function describeLimit({ quantity, most, span, per }: Limit): string {
  if (kindOf(quantity) === "calls") return `${most} on calls in this step`;
  const whose = per === "budget" ? "" : ` and ${per}`;
  return `${amountText(quantity, most)} on ${quantity.replace(".", " ")} per ${span}${whose}`;
}
