/** Every way by which labelled data can get from a tool that brings it to another. */
import { own } from "../../model/json.ts";
import type { Permit } from "../../model/scope.ts";
import { allowsTable, schemaOf } from "../../model/tables.ts";
import { labelsBrought, reachesOutside } from "../../policy/labels.ts";
import type { Policy } from "../../policy/policy.ts";
import { exceptionRules } from "../../policy/rule.ts";
import type { Agent } from "../../policy/workflow.ts";
import type { Allowance } from "../reach.ts";
import { remember } from "../remember.ts";
import { ownCallsFor } from "./bounds.ts";

export interface LabelPath {
  label: string;
  /** The tools that bring it, in the first of `steps`. */
  from: string[];
  /** The shortest way to the step of `to`. */
  steps: string[];
  to: string;
  /** What lets it through: the tool's `accepts`, that only for some arguments, a person, or a sanitising tool. */
  by: "accepts" | "condition" | "approval" | "sanitiser";
  /** Whether a person sees each such call first. */
  approved: boolean;
  outside: boolean;
  /** The data is stored where a later read would not carry the label. */
  sheds: boolean;
  /** A sub-agent of the step can make the call too. It shares the labels. */
  delegated: boolean;
  /** No table that the step names carries the label. A view or a partition among them would bring it. */
  indirect?: true;
  source: string;
}

/** The file does not show what lies beneath a view, so a query can bring any label of its database. */
function tableLabelsOf(
  { config }: Policy,
  { tool, permit: { tables = [] } }: Allowance,
): Map<string, { isNamed: boolean }> {
  const labels = new Map<string, { isNamed: boolean }>();
  if (tool.name !== "query" || tables.length === 0) return labels;
  for (const [key, carried] of Object.entries(config.spec.servers[tool.server]?.table_labels ?? {})) {
    const table = key.split(".", 2).join(".");
    const isNamed = allowsTable(tables, table) || tables.some((other) => `${schemaOf(other)}.*` === table);
    for (const label of carried) if (!labels.get(label)?.isNamed) labels.set(label, { isNamed });
  }
  return labels;
}

function routesFrom(agent: Agent, start: string): Map<string, string[]> {
  const routes = new Map([[start, [start]]]);
  for (const [name, route] of routes) {
    for (const next of agent.steps.get(name)?.next ?? [])
      if (!routes.has(next)) routes.set(next, [...route, next]);
  }
  return routes;
}

export function labelPathsOf(policy: Policy, agent: Agent, allowances: Allowance[]): LabelPath[] {
  const brought = new Map<string, Map<string, string[]>>();
  const certain = new Set<string>();
  for (const allowance of allowances) {
    const { step, tool, permit } = allowance;
    const ofTables = tableLabelsOf(policy, allowance);
    const previewer = tool.spec.preview && policy.catalog.previewerOf(tool);
    const [flow, previewFlow] = [policy.flows.get(tool.id), previewer && policy.flows.get(previewer.id)];
    const labels = [
      ...(flow && !permit.preview_only ? labelsBrought(flow, permit) : []),
      ...(previewFlow ? labelsBrought(previewFlow, {}) : []),
    ];
    for (const label of new Set([...labels, ...ofTables.keys()])) {
      if (labels.includes(label) || ofTables.get(label)?.isNamed) certain.add(`${step.name} ${label}`);
      const byStep = remember(brought, label, () => new Map<string, string[]>());
      remember(byStep, step.name, (): string[] => []).push(tool.id);
    }
  }
  return [...brought].flatMap(([label, byStep]) => {
    const isSanitised = allowances.some(({ tool }) => tool.spec.sanitises.includes(label));
    const sinks = allowances.flatMap((allowance) => {
      const known = remember(sinksOfPermits, allowance.permit, () => new Map<string, Sink[]>());
      const found = remember(known, isSanitised ? `${label} sanitised` : label, () =>
        sinksOf(policy, allowance, label, isSanitised),
      );
      return found.length === 0
        ? []
        : { step: allowance.step, found, source: policy.sourceOf(allowance.step, allowance.tool.id) };
    });
    return [...byStep].flatMap(([start, from]) => {
      const routes = routesFrom(agent, start);
      const indirect = certain.has(`${start} ${label}`) ? undefined : true;
      return sinks.flatMap(({ step, found, source }) => {
        const steps = routes.get(step.name);
        if (!steps) return [];
        return found.map(
          ({ to, by, approved, outside, sheds }): LabelPath => ({
            label,
            from,
            steps,
            to,
            by,
            approved,
            outside,
            sheds,
            delegated: step.delegate,
            indirect,
            source,
          }),
        );
      });
    });
  });
}

type Sink = Pick<LabelPath, "to" | "by" | "approved" | "outside" | "sheds">;

/** A permit is shared only by rules that say the same, `flow` included. */
const sinksOfPermits = new WeakMap<Permit, Map<string, Sink[]>>();

function sinksOf(
  policy: Policy,
  { tool, rule, permit }: Allowance,
  label: string,
  isSanitised: boolean,
): Sink[] {
  // What Remit sends for a preview or a look-up goes out before any person is asked.
  const early = [...ownCallsFor(policy, tool), ...(tool.spec.preview?.dry_run ? [tool] : [])].map(
    (target) => ({ target, isCall: false }),
  );
  const asks =
    exceptionRules(
      rule.clauses.find(({ spec }) => spec.flow)?.spec.flow ??
        own(policy.config.spec.labels, label)?.approval,
    ).length > 0;
  const alwaysAsks =
    permit.approval?.some(({ above, standing }) => above === undefined && !standing) ?? false;
  return [...(permit.preview_only ? [] : [{ target: tool, isCall: true }]), ...early].flatMap(
    ({ target, isCall }) => {
      const flow = policy.flows.get(target.id);
      if (!flow) return [];
      const ways: LabelPath["by"][] = flow.accepts.includes(label) ? ["accepts"] : [];
      if (ways.length === 0) {
        // Until a tool is pinned, any condition on its server may turn out to be for it.
        const possible = target.shape ? [] : (policy.config.spec.servers[target.server]?.accepts ?? []);
        if (
          [...flow.acceptsIf, ...possible].some((entry) => typeof entry !== "string" && entry.label === label)
        )
          ways.push("condition");
        if (isCall && asks) ways.push("approval");
        if (isCall && isSanitised) ways.push("sanitiser");
      }
      const keepsLabel =
        policy.config.spec.servers[target.server]?.labels.includes(label) ||
        flow.brings.some((entry) => entry.label === label);
      return ways.map((by) => ({
        to: target.id,
        by,
        approved: by === "approval" || (isCall && alwaysAsks),
        outside: reachesOutside(target),
        sheds:
          isCall && target.effect !== "read" && !reachesOutside(target) && !keepsLabel && by !== "sanitiser",
      }));
    },
  );
}
