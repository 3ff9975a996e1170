/** From the rules that name a tool to its permit. */
import type { Path } from "../config/problems.ts";
import type { AllowSpec, ApprovalSpec, RuleSpec } from "../config/rule-schema.ts";
import type { Effect } from "../config/schema.ts";
import type { ApprovalRule } from "../model/approval.ts";
import type { Constraint } from "../model/constraint.ts";
import { isWithinName, joinName } from "../model/dotted.ts";
import { intersectPermits, type Permit } from "../model/scope.ts";
import type { Shape } from "../model/shape.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../model/time.ts";
import { aboutArgument, BindingError, bindConstraint, type Lookup } from "./bind-constraint.ts";
import type { Catalog, Tool } from "./catalog.ts";
import { bindConfinement } from "./confine.ts";
import { checkTypes } from "./fit.ts";

export interface Clause {
  pattern: string;
  spec: RuleSpec;
}

/** Every clause of one `allow` that names the tool, the most specific first. All of them apply. */
export interface Rule {
  tool: Tool;
  clauses: Clause[];
  /** The narrowest that a clause states. */
  view?: RuleSpec["view"];
}

export interface Bindings {
  lookup: Lookup;
  /** What a relative path in a rule starts from. */
  folder?: string;
  /** For a review: what `lookup` does not know stands by its name. */
  keepsUnbound?: boolean;
}

/** The more harm a tool can do, the sooner its permit lapses. */
const DEFAULT_TTL_MS: Record<Effect, number> = {
  read: Infinity,
  write: 3 * MINUTE_MS,
  irreversible: 2 * MINUTE_MS,
};

const DEFAULT_STANDING = { ttl: 8 * HOUR_MS, calls: 100 };

const ONCE_PER_RUN: ApprovalRule = {
  kind: "confirm",
  count: 1,
  ttl_ms: DAY_MS,
  once: true,
  standing: { ttl_ms: 30 * DAY_MS, calls: 1_000_000 },
};
/** A server's requests cost the user money or attention, so they are counted even where no rule says so. */
const DEFAULT_ASKS = 100;

export function rulesOf(allow: AllowSpec, catalog: Catalog): Map<string, Rule> {
  const rules = new Map<string, Rule>();
  for (const [pattern, spec] of Object.entries(allow)) {
    for (const tool of catalog.matching(pattern)) {
      rules.set(tool.id, { tool, clauses: [...(rules.get(tool.id)?.clauses ?? []), { pattern, spec }] });
    }
  }
  const specificity = ({ pattern }: Clause): number =>
    pattern.endsWith("*") ? pattern.length : Number.MAX_SAFE_INTEGER;
  for (const rule of rules.values()) {
    rule.clauses.sort((a, b) => specificity(b) - specificity(a));
    rule.view = (["discover", "summary"] as const).find((view) =>
      rule.clauses.some(({ spec }) => spec.view === view),
    );
  }
  return rules;
}

/** The permit that a step's rule gives, with the defaults for what it leaves unsaid. */
export function grantedPermit(rule: Rule, stepTtlMs: number, bindings: Bindings): Permit {
  const stated = statedPermit(rule, bindings);
  const { effect } = rule.tool;
  const ttlMs = stated.ttl_ms === Infinity ? DEFAULT_TTL_MS[effect] : stated.ttl_ms;
  const approval = approvalOf(rule);
  const calls =
    stated.calls ?? (rule.tool.kind === "ask" && rule.tool.name !== "roots" ? DEFAULT_ASKS : undefined);
  return {
    ...stated,
    calls,
    ttl_ms: Math.min(ttlMs, stepTtlMs),
    approval: approval.length > 0 ? approval : undefined,
  };
}

/** Only what the clauses say. `alsoNamed` are arguments that must not be shut out. */
export function statedPermit(
  { tool, clauses, view }: Rule,
  bindings: Bindings,
  alsoNamed: string[] = [],
): Permit {
  const permit = clauses
    .map(({ spec }): Permit => {
      const { fields, tables, rows, bytes, scan, calls, ttl = Infinity, preview, plan } = spec;
      const plans = plan === undefined ? undefined : (bindings.lookup(plan)?.map(String) ?? [plan]);
      const args =
        spec.args && Object.keys(spec.args).map((name) => [name, bindArgument(tool, spec, name, bindings)]);
      return {
        tool: tool.id,
        ttl_ms: ttl,
        args: args && Object.fromEntries(args),
        fields,
        tables,
        rows,
        bytes,
        scan,
        ...bindConfinement(spec, bindings.lookup),
        calls,
        preview_only: preview && true,
        plans,
      };
    })
    .reduce(intersectPermits, { tool: tool.id, ttl_ms: Infinity, fields: fieldsOfView(tool, view) });
  const approval = statedApproval(clauses);
  if (approval !== undefined) permit.approval = approvalRules(approval, tool.effect);
  if (permit.args && tool.effect !== "read" && tool.shape) {
    const free = clauses.flatMap(({ spec }) => spec.free ?? []);
    permit.only = allowedKeys(tool.shape, [...Object.keys(permit.args), ...alsoNamed], free);
  }
  return permit;
}

/** The fields that `view` stands for. Undefined for all of them. */
export function fieldsOfView(
  { id, spec: { finds }, summary }: Tool,
  view: RuleSpec["view"],
): string[] | undefined {
  if (view === undefined || view === "full") return undefined;
  if (view === "discover" && !finds)
    throw new BindingError(
      `${id} finds no objects, so there is nothing to discover.`,
      "Declare what it `finds`, or use another view.",
    );
  if (view === "summary" && !summary)
    throw new BindingError(
      `${id} returns no one type of object with a summary.`,
      "Give its type a `summary` under `objects`.",
    );
  if (finds && !finds.id) return finds.in ? [finds.in, ...finds.beside] : undefined;
  const shown = [...(finds?.id ? [finds.id] : []), ...((view === "summary" && summary) || [])];
  return [...new Set(shown.map((field) => joinName(finds?.in ?? "", field))), ...(finds?.beside ?? [])];
}

export function bindArgument(
  tool: Tool,
  spec: RuleSpec,
  argument: string,
  { lookup, folder, keepsUnbound }: Bindings,
): Constraint {
  return aboutArgument(tool, argument, () => {
    const constraint = bindConstraint(spec.args?.[argument] ?? [], {
      tool,
      argument,
      folder,
      lookup,
      keepsUnbound,
    });
    const shape = tool.shape?.at(argument);
    if (shape) checkTypes(constraint, shape);
    return constraint;
  });
}

/** In the arguments, and in each object that a dotted name enters: the required keys and the named ones. */
function allowedKeys(root: Shape, constrained: string[], free: string[]): Record<string, string[]> {
  const named = [...constrained, ...free];
  const only = new Map<string, string[]>();
  const close = (parent: string, shape: Shape): void => {
    const object = shape.layers.at(-1) ?? shape;
    const inside = named.filter((name) => parent === "" || name.startsWith(`${parent}.`));
    const rests = inside.map((name) => name.slice(parent === "" ? 0 : parent.length + 1));
    const keys = rests.map((rest) => (object.names.includes(rest) ? rest : (rest.split(".")[0] as string)));
    only.set(parent, [...new Set([...shape.required, ...object.required, ...keys])]);
    for (const key of new Set(keys)) {
      const name = joinName(parent, key);
      const member = object.member(key);
      const entered = named.some((other) => other !== name && isWithinName(other, name));
      if (member && entered && !free.includes(name)) close(name, member);
    }
  };
  close("", root);
  return Object.fromEntries(only);
}

function statedApproval(clauses: Clause[]): ApprovalSpec | undefined {
  return clauses.find(({ spec }) => spec.approval !== undefined)?.spec.approval;
}

/** An irreversible tool needs the user's signature unless its rule says otherwise. */
export function approvalOf({ tool, clauses }: Rule): ApprovalRule[] {
  return approvalRules(
    statedApproval(clauses) ?? (tool.effect === "irreversible" ? {} : "none"),
    tool.effect,
  );
}

/** For `flow`, `new_recipients` and a label's own `approval`. Without one, or with `none`, there is no way through. */
export function exceptionRules(spec: ApprovalSpec | undefined): ApprovalRule[] {
  return approvalRules(spec ?? "none", "irreversible").map((rule) => ({ ...rule, exception: true }));
}

function approvalRules(spec: ApprovalSpec, effect: Effect): ApprovalRule[] {
  if (spec === "none") return [];
  if (spec === "once") return [ONCE_PER_RUN];
  const {
    by,
    count = 1,
    not_requester,
    above,
    ttl = DAY_MS,
    standing = effect !== "irreversible" && DEFAULT_STANDING,
  } = spec === "confirm" ? {} : spec;
  return [
    {
      kind: spec === "confirm" ? "confirm" : "signed",
      by,
      count,
      not_requester: not_requester || undefined,
      above,
      ttl_ms: ttl,
      standing: standing ? { ttl_ms: standing.ttl, calls: standing.calls } : undefined,
    },
  ];
}

export function clausePath(stepPath: Path, { pattern }: Clause): Path {
  return [...stepPath, "allow", pattern];
}
