import type { AgentSpec, StepSpec } from "../../config/schema.ts";
import { own } from "../../model/json.ts";
import { FOUND } from "../../model/objects.ts";
import type { Permit } from "../../model/scope.ts";
import { listSome } from "../../model/text.ts";
import { clausePath, exceptionRules, type Rule } from "../../policy/rule.ts";
import { type Agent, reachableSteps, type Step } from "../../policy/workflow.ts";
import { type Allowance, allowancesIn, rolesServed, textOf } from "../reach.ts";
import { remember } from "../remember.ts";
import { compareBudgets } from "./budgets.ts";
import { type Comparison, differ } from "./changes.ts";
import { comparePermits, type PartChange, summarise } from "./permits.ts";

export function compareAgents(comparison: Comparison): void {
  const { before, after } = comparison;
  for (const name of before.agents.keys())
    if (!after.agents.has(name)) comparison.note(false, ["agents"], `The agent ${name} is gone.`);
  for (const [name, agent] of after.agents) {
    const old = before.agents.get(name);
    const path = ["agents", name];
    if (!old) comparison.note(true, path, `There is a new agent, ${name}.`);
    compareSteps(comparison, old, agent);
    if (!old) continue;
    if (old.start !== agent.start)
      comparison.note(true, [...path, "start"], `${name} now starts in ${agent.start}, not ${old.start}.`);
    const isAsserted = agent.assertedRoles !== undefined;
    if (isAsserted !== (old.assertedRoles !== undefined))
      comparison.note(
        isAsserted,
        [...path, "users"],
        `${name} ${isAsserted ? "now" : "no longer"} takes users on its orchestrator's word.`,
      );
    compareBudgets(comparison, name, old.budget, agent.budget);
    const [oldSpec, newSpec] = [before, after].map(({ config }) => config.spec.agents[name]) as [
      AgentSpec,
      AgentSpec,
    ];
    // An input matters only through the rules that use it, unless its type changes.
    const retyped = [...agent.inputs].filter(
      ([input, type]) => old.inputs.has(input) && differ(old.inputs.get(input), type),
    );
    for (const [input] of retyped)
      comparison.unproven([...path, "inputs"], `The input ${input} of ${name} has another type.`);
    comparison.rest(oldSpec, newSpec, ["budget", "start", "steps", "users", "inputs", "list"], path);
  }
}

function compareSteps(comparison: Comparison, oldAgent: Agent | undefined, agent: Agent): void {
  const { before, after } = comparison;
  const oldSteps = new Map(
    oldAgent && reachableSteps(oldAgent, oldAgent.start).map((step) => [step.name, step]),
  );
  const steps = reachableSteps(agent, agent.start);
  const [oldRoles, roles] = [oldAgent ? rolesServed(before, oldAgent) : [], rolesServed(after, agent)];
  const gone = [...oldSteps.keys()].filter((name) => !steps.some((step) => step.name === name));
  if (gone.length > 0)
    comparison.note(
      false,
      ["agents", agent.name],
      `${agent.name} can no longer reach the step ${listSome(gone)}.`,
    );

  for (const step of steps) {
    const old = oldSteps.get(step.name);
    const where = `In ${step.name}, ${agent.name}`;
    const earlier = new Map(
      old && allowancesIn(before, old, oldRoles).map((allowance) => [allowance.tool.id, allowance]),
    );
    for (const allowance of allowancesIn(after, step, roles)) {
      compareAllowances(comparison, where, earlier.get(allowance.tool.id), allowance);
      earlier.delete(allowance.tool.id);
    }
    if (earlier.size > 0)
      comparison.note(false, step.path, `${where} can no longer call ${listSome([...earlier.keys()])}.`);
    if (!old) continue;
    const dropped = [...old.rules.keys()].filter((id) => !step.rules.has(id));
    comparison.heirs(dropped, (id) => step.rules.has(id), step.path);
    compareWorkflow(comparison, agent, old, step);
  }
}

function compareWorkflow(comparison: Comparison, agent: Agent, old: Step, step: Step): void {
  const { path, name } = step;
  comparison.sets(
    old.next,
    step.next,
    [...path, "next"],
    (next, gained) =>
      `${agent.name} can ${gained ? "now" : "no longer"} go from ${name} to ${listSome(next)}.`,
  );
  // A step cannot be entered while something that its rules refer to is unset.
  const waived = old.references.filter(
    (reference) => !reference.startsWith(FOUND) && !step.references.includes(reference),
  );
  if (waived.length > 0 && step.rules.size + step.next.length > 0)
    comparison.note(true, path, `${agent.name} can now enter ${name} without ${listSome(waived)}.`);
  if (old.delegate !== step.delegate)
    comparison.note(
      step.delegate,
      path,
      `In ${name}, ${agent.name} can ${step.delegate ? "now" : "no longer"} start sub-agents.`,
    );
  const strictness = ({ ask }: Step): number => (ask === undefined ? 1 : ask ? 2 : 0);
  if (old.ask !== step.ask) {
    const when = ["never", "if it adds writes", "always"];
    comparison.note(
      strictness(step) < strictness(old),
      path,
      `Entering ${name} of ${agent.name} asks the user: ${when[strictness(old)]} before, ${when[strictness(step)]} now.`,
    );
  }
  const [oldSpec, newSpec] = [comparison.before, comparison.after].map(
    ({ config }) => config.spec.agents[agent.name]?.steps[name],
  ) as [StepSpec, StepSpec];
  comparison.rest(oldSpec, newSpec, ["allow", "next", "delegate", "ask", "ttl", "description"], path);
}

/** The keys of a rule that its permit accounts for. */
const IN_PERMIT = [
  "args",
  "free",
  "fields",
  "rows",
  "bytes",
  "calls",
  "ttl",
  "approval",
  "preview",
  "plan",
  "tables",
  "columns",
  "where",
  "scan",
  "view",
];

const changesOfPermits = new WeakMap<Permit, Map<Permit, PartChange[]>>();

function compareAllowances(
  comparison: Comparison,
  where: string,
  old: Allowance | undefined,
  allowance: Allowance,
): void {
  const { step, tool, rule, permit } = allowance;
  const path = rule.clauses[0] ? clausePath(step.path, rule.clauses[0]) : step.path;
  if (!old) {
    comparison.note(true, path, `${where} can now call ${tool.id} (${tool.effect}): ${summarise(permit)}.`);
    return;
  }
  const known = remember(changesOfPermits, old.permit, () => new Map<Permit, PartChange[]>());
  for (const { widens, text } of remember(known, permit, () => comparePermits(old.permit, permit)))
    comparison.note(widens, path, `${where} calling ${tool.id}: ${text}.`);
  for (const doubt of doubtsAbout(old, allowance))
    comparison.unproven(path, `${where} calling ${tool.id}: ${doubt}.`);
  if (textOf(old.rule) === textOf(rule)) return;
  if (comparison.after.hasPolicies && old.rule.view !== rule.view)
    comparison.unproven(
      path,
      `${where} calling ${tool.id}: its view has changed, and policies can read that.`,
    );
  // The most specific clause that states a key decides it.
  const [oldSpec, newSpec] = [old.rule, rule].map(({ clauses }): Rule["clauses"][number]["spec"] =>
    Object.assign({}, ...clauses.map(({ spec }) => spec).reverse()),
  );
  const [asked, asks] = [oldSpec, newSpec].map((spec) => exceptionRules(spec?.new_recipients));
  if (differ(asked, asks))
    comparison.note(
      asked?.length !== 0,
      path,
      `${where} calling ${tool.id}: ${asks?.length ? "the approval of a new recipient has changed" : "a new recipient needs no approval any more"}.`,
    );
  if (differ(oldSpec?.flow, newSpec?.flow)) {
    comparison.note(
      newSpec?.flow !== "none",
      path,
      `${where} calling ${tool.id}: ${newSpec?.flow === "none" ? "no person can let labelled data through any more" : "who can let labelled data through has changed"}.`,
    );
  }
  comparison.rest(oldSpec ?? {}, newSpec ?? {}, [...IN_PERMIT, "flow", "new_recipients"], path);
}

/** Changes that the two permits do not show. */
function doubtsAbout(old: Allowance, { tool, rule, permit }: Allowance): string[] {
  const resolved = [...tool.paths].filter((name) => !old.tool.paths.has(name) && own(old.permit.args, name));
  const doubts = resolved.map((name) => `${name} is now resolved as a path before it is checked`);
  // Naming an optional argument of a write allows it, and only a pin says which are optional.
  if (old.permit.args && tool.effect !== "read" && !tool.shape) {
    const freeIn = ({ clauses }: Rule): string[] => clauses.flatMap(({ spec }) => spec.free ?? []);
    const known = freeIn(old.rule);
    const added = [
      ...Object.keys(permit.args ?? {}).filter((name) => !own(old.permit.args, name)),
      ...freeIn(rule),
    ].filter((name) => !known.includes(name));
    if (!permit.args) doubts.push("its optional arguments are no longer refused");
    else if (added.length > 0) doubts.push(`${listSome(added)} is now named, and the tool is not pinned`);
  }
  // Two inputs can name the same plan, so that the permit's empty list proves nothing.
  const plansOf = ({ clauses }: Rule): string[] => clauses.flatMap(({ spec }) => spec.plan ?? []);
  if (permit.plans?.length === 0 && plansOf(old.rule).some((plan) => !plansOf(rule).includes(plan)))
    doubts.push("it is bound to other plans");
  return doubts;
}
