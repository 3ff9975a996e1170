/** What an agent could do if its model were wholly hostile. Policies can only take away from this. */
import type { ServerSpec } from "../../config/schema.ts";
import { describeRules } from "../../model/approval.ts";
import { describeConstraint } from "../../model/constraint.ts";
import { own } from "../../model/json.ts";
import type { Permit } from "../../model/scope.ts";
import type { Policy } from "../../policy/policy.ts";
import { type Agent, reachableSteps } from "../../policy/workflow.ts";
import { type Allowance, allowancesOf } from "../reach.ts";
import { remember } from "../remember.ts";
import { freeArguments, type Unmetered, unmeteredArguments } from "./arguments.ts";
import { type Bound, boundsOf, ownCallsFor } from "./bounds.ts";
import { type LabelPath, labelPathsOf } from "./label-paths.ts";

/** What may be read of a database. */
type TableReach = Pick<Permit, "tables" | "columns" | "where" | "scan">;

export interface ToolReach extends TableReach, Pick<Permit, "fields" | "rows"> {
  step: string;
  tool: string;
  effect: string;
  source: string;
  /** By argument, what it must be. */
  limits: Record<string, string>;
  /** The read tools that Remit calls for its previews and look-ups. */
  consults?: string[];
  /** Absent if the tool is not pinned, so that its arguments are not known. */
  free?: string[];
  unmetered: Unmetered[];
  calls?: number;
  approval?: string;
  /** For an irreversible tool: when it runs with no person's say. */
  withoutPerson?: string;
}

export interface WorstCase {
  agent: string;
  bounds: Bound[];
  tools: ToolReach[];
  /** Host patterns that calls can go to. */
  destinations: string[];
  paths: LabelPath[];
  steps: { name: string; next: string[]; delegates: boolean; reachable: boolean; source: string }[];
}

export function worstCaseOf(policy: Policy, agent: Agent): WorstCase {
  const allowances = allowancesOf(policy, agent);
  const reachable = new Set(reachableSteps(agent, agent.start));
  const called = allowances.flatMap(({ tool }) => [tool, ...ownCallsFor(policy, tool)]);
  const hosts = called.flatMap(({ endpoint, spec, server }) => {
    const { url, http, fetch, redirects = [] } = policy.config.spec.servers[server] as ServerSpec;
    const budgeted = agent.budget?.hostPatterns ?? [];
    if (fetch) return fetch.destinations;
    return [
      ...(endpoint ? [endpoint.host] : []),
      ...redirects,
      ...(spec.urls.length > 0 || ((url ?? http) && !endpoint) ? budgeted : []),
    ];
  });
  return {
    agent: agent.name,
    bounds: boundsOf(policy, agent, allowances),
    tools: allowances.map((allowance) => reachOf(policy, allowance)),
    destinations: [...new Set(hosts)],
    paths: labelPathsOf(policy, agent, allowances),
    steps: [...agent.steps.values()].map((step) => ({
      name: step.name,
      next: step.next,
      delegates: step.delegate,
      reachable: reachable.has(step),
      source: step.source,
    })),
  };
}

type Terms = Omit<ToolReach, "step" | "source">;

const termsOfPermits = new WeakMap<Permit, Terms>();

function reachOf(policy: Policy, allowance: Allowance): ToolReach {
  const { step, tool, permit } = allowance;
  const terms = remember(termsOfPermits, permit, () => termsOf(policy, allowance));
  return { step: step.name, source: policy.sourceOf(step, tool.id), ...terms };
}

function termsOf(policy: Policy, allowance: Allowance): Terms {
  const { tool, permit } = allowance;
  const limits = Object.entries(permit.args ?? {}).map(([name, constraint]) => [
    name,
    `${describeConstraint(constraint)}${constraint.optional ? ", or left out" : ""}`,
  ]);
  const objects = Object.entries(tool.spec.objects).flatMap(([name, { type }]) => {
    const byPolicy = policy.layers.some((layer) => layer.bounds(tool, type));
    return own(permit.args, name)
      ? []
      : [[name, byPolicy ? `a ${type} that the policies allow` : `any ${type}`]];
  });
  const consults = [...new Set(ownCallsFor(policy, tool).map(({ id }) => id))];
  const { tables, columns, where, scan, fields, rows } = permit;
  return {
    tool: tool.id,
    effect: permit.preview_only ? "preview" : tool.effect,
    limits: Object.fromEntries([...limits, ...objects]),
    tables,
    columns,
    where,
    scan,
    fields,
    rows,
    consults: consults.length > 0 ? consults : undefined,
    free: freeArguments(allowance),
    unmetered: unmeteredArguments(allowance),
    calls: permit.calls,
    approval: permit.approval && describeRules(permit.approval, { user: "the user" }),
    withoutPerson: withoutPerson(allowance),
  };
}

function withoutPerson({ tool, permit: { approval = [], preview_only } }: Allowance): string | undefined {
  if (tool.effect !== "irreversible" || preview_only) return undefined;
  if (approval.length === 0) return "always";
  const always = approval.filter(({ above }) => above === undefined);
  if (always.length === 0) return `when it spends at most ${approval[0]?.above}`;
  return always.every(({ standing }) => standing) ? "under a standing approval" : undefined;
}
