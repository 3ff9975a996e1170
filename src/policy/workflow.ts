/** Agents and their steps, ready to decide with. */

import type { Config } from "../config/load.ts";
import type { Path } from "../config/problems.ts";
import type { AgentSpec, InputType, StepSpec } from "../config/schema.ts";
import type { ApprovalRule } from "../model/approval.ts";
import { type Json, mapScalars } from "../model/json.ts";
import { FOUND } from "../model/objects.ts";
import { HOUR_MS, MINUTE_MS } from "../model/time.ts";
import { isReference } from "./bind-constraint.ts";
import type { Budget } from "./budget.ts";
import type { Catalog } from "./catalog.ts";
import { approvalOf, type Rule, rulesOf } from "./rule.ts";

export interface Step {
  name: string;
  path: Path;
  source: string;
  ttlMs: number;
  next: string[];
  description?: string;
  ask?: boolean;
  delegate: boolean;
  rules: Map<string, Rule>;
  /** Each `$input.NAME`, `$user.id` and `$user.tenant` that its rules use. */
  references: string[];
}

export interface Agent {
  name: string;
  source: string;
  budget?: Budget;
  /** An input without a type takes any value or list of values. */
  inputs: Map<string, InputType | undefined>;
  assertedRoles?: string[];
  start: string;
  idleMs: number;
  listsReachable: boolean;
  needsDpop: boolean;
  /** `$found.TYPE` for each type that one of its tools finds. */
  findable: string[];
  steps: Map<string, Step>;
}

export function compileAgent(
  name: string,
  spec: AgentSpec,
  config: Config,
  catalog: Catalog,
  budget?: Budget,
): Agent {
  const steps = Object.entries(spec.steps).map(([step, stepSpec]) =>
    compileStep(name, step, stepSpec, config, catalog),
  );
  return {
    name,
    source: config.sourceOf(["agents", name]),
    budget,
    inputs: new Map<string, InputType | undefined>(
      Array.isArray(spec.inputs)
        ? spec.inputs.map((input) => [input, undefined])
        : Object.entries(spec.inputs),
    ),
    assertedRoles: spec.users?.roles,
    idleMs: spec.idle ?? HOUR_MS,
    findable: [
      ...new Set(
        steps.flatMap(({ rules }) =>
          [...rules.values()].flatMap(({ tool }) => (tool.spec.finds ? FOUND + tool.spec.finds.type : [])),
        ),
      ),
    ],
    listsReachable: spec.list === "reachable",
    needsDpop: spec.dpop === true,
    start: spec.start ?? (steps[0] as Step).name,
    steps: new Map(steps.map((step) => [step.name, step])),
  };
}

function compileStep(agent: string, name: string, spec: StepSpec, config: Config, catalog: Catalog): Step {
  const path = ["agents", agent, "steps", name];
  const references = new Set<string>();
  for (const { args = {}, where = {}, plan } of Object.values(spec.allow)) {
    if (plan) references.add(plan);
    mapScalars([args, where] as Json, (value) => {
      if (isReference(value)) references.add(value);
      return value;
    });
  }
  return {
    name,
    path,
    source: config.sourceOf(path),
    ttlMs: spec.ttl ?? 5 * MINUTE_MS,
    next: spec.next,
    description: spec.description,
    ask: spec.ask,
    delegate: spec.delegate,
    rules: rulesOf(spec.allow, catalog),
    references: [...references],
  };
}

/** What the steps that are bound to a plan for this tool will ask of it, so that it can be approved beforehand. */
export function approvalWhenBound(agent: Agent, tool: string): ApprovalRule[] {
  return [...agent.steps.values()].flatMap(({ rules }) => {
    const rule = rules.get(tool);
    return rule?.clauses.some(({ spec }) => spec.plan) ? approvalOf(rule) : [];
  });
}

/** `from` and every step that can follow it. */
export function reachableSteps(agent: Agent, from: string): Step[] {
  const names = new Set([from]);
  for (const name of names) for (const next of agent.steps.get(name)?.next ?? []) names.add(next);
  return [...names].flatMap((name) => agent.steps.get(name) ?? []);
}
