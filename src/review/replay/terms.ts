/** What one configuration asks of one tool in one step, apart from any call. */
import { sha256 } from "../../model/ids.ts";
import { canonicalJson } from "../../model/json.ts";
import type { RefusalCode } from "../../model/refusal.ts";
import type { Permit } from "../../model/scope.ts";
import type { Policy } from "../../policy/policy.ts";
import { grantedPermit, type Rule } from "../../policy/rule.ts";
import type { Step } from "../../policy/workflow.ts";

/** A check that a record holds too little to repeat. */
export interface Doubt {
  /** Says what is missing, and pairs the doubt with the other configuration's. */
  why: string;
  /** What the check refuses with. */
  code: RefusalCode;
  /** Equal where two configurations make the same check. */
  check: string;
  /** The check as a permit, where the scope algebra can compare two. */
  part?: Permit;
  /** Unless it has changed, it is taken to pass a call that never got that far. */
  isQuiet?: boolean;
}

export interface Terms {
  step: Step;
  rule: Rule;
  /** Its inputs stand unbound. */
  permit: Permit;
  /** Equal where two configurations constrain the arguments alike. */
  argumentCheck: string;
  doubts: Doubt[];
  labels?: Doubt;
}

export function doubtAbout(why: string, code: RefusalCode, { tool }: Permit, parts: Partial<Permit>): Doubt {
  return { why, code, check: canonicalJson(parts), part: { tool, ttl_ms: Infinity, ...parts } };
}

export class TermBook {
  readonly #terms = new Map<Rule, Terms>();
  readonly #policies: string;
  readonly #labels: string;

  constructor(private readonly policy: Policy) {
    const { spec, policyFiles } = policy.config;
    this.#policies = sha256(
      canonicalJson([policyFiles.map(({ text }) => text), spec.policies, spec.objects]),
    );
    const carried = [...policy.flows].flatMap(([id, { brings, sanitises }]) =>
      brings.length + sanitises.length > 0 ? [[id, brings, sanitises]] : [],
    );
    this.#labels = sha256(
      canonicalJson([Object.fromEntries(carried.map(([id, ...rest]) => [id, rest])), spec.labels]),
    );
  }

  termsOf(agent: string, stepName: string, tool: string): Terms | undefined {
    const step = this.policy.agents.get(agent)?.steps.get(stepName);
    const rule = step?.rules.get(tool);
    if (!step || !rule) return undefined;
    if (!this.#terms.has(rule)) this.#terms.set(rule, this.#compile(agent, step, rule));
    return this.#terms.get(rule);
  }

  #compile(agent: string, step: Step, rule: Rule): Terms {
    const { config, flows, hasPolicies } = this.policy;
    const { tool, clauses } = rule;
    const bindings = { lookup: () => undefined, keepsUnbound: true, folder: config.folderOf(step.path) };
    const permit = grantedPermit(rule, step.ttlMs, bindings);
    const { args, only, columns, where, scan, approval, plans, preview_only } = permit;
    const stated = (key: "flow" | "new_recipients"): unknown =>
      clauses.find(({ spec }) => spec[key])?.spec[key];
    const flow = flows.get(tool.id);
    const doubts: (Doubt | false | undefined)[] = [
      {
        why: "its arguments are not kept, so the tool's declaration cannot be tried",
        code: "invalid_arguments",
        check: canonicalJson([tool.definition, [...tool.paths], config.spec.protect]),
        isQuiet: true,
      },
      only && doubtAbout("the names of its arguments are not kept", "argument_not_allowed", permit, { only }),
      (columns ?? where ?? scan) !== undefined &&
        doubtAbout("the text of its query is not kept", "query_not_allowed", permit, {
          columns,
          where,
          scan,
        }),
      hasPolicies && {
        why: "policies are not asked again",
        code: "policy_denied",
        check: canonicalJson([this.#policies, tool.spec, rule.view]),
      },
      {
        why: "screening needs its arguments",
        code: "policy_denied",
        check: canonicalJson([config.spec.agents[agent]?.screen, stated("new_recipients")]),
        isQuiet: true,
      },
      (approval ?? plans ?? preview_only) &&
        doubtAbout("it needs a person's approval or a plan", "approval_required", permit, {
          approval,
          plans,
          preview_only,
        }),
    ];
    return {
      step,
      rule,
      permit,
      argumentCheck: canonicalJson([args]),
      doubts: doubts.filter((doubt) => !!doubt),
      labels: flow && {
        why: "labels are not replayed",
        code: "flow_denied",
        check: canonicalJson([this.#labels, flow, stated("flow")]),
      },
    };
  }
}
