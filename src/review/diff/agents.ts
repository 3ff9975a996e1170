import type { AgentSpec, StepSpec } from "../../config/schema.ts";
import { amountText, type Limit, windowMsOf } from "../../model/meters.ts";
import { listSome } from "../../model/text.ts";
import type { Budget } from "../../policy/budget.ts";
import { clausePath, exceptionRules, type Rule } from "../../policy/rule.ts";
import { type Agent, reachableSteps, type Step } from "../../policy/workflow.ts";
import { type Allowance, allowancesIn, rolesServed } from "../reach.ts";
import { type Comparison, differ } from "./changes.ts";
import { comparePermits, summarise } from "./permits.ts";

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
    if (old) compareWorkflow(comparison, agent, old, step);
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
  "scan",
];

function compareAllowances(
  comparison: Comparison,
  where: string,
  old: Allowance | undefined,
  { step, tool, rule, permit }: Allowance,
): void {
  const path = rule.clauses[0] ? clausePath(step.path, rule.clauses[0]) : step.path;
  if (!old) {
    comparison.note(true, path, `${where} can now call ${tool.id} (${tool.effect}): ${summarise(permit)}.`);
    return;
  }
  for (const { widens, text } of comparePermits(old.permit, permit))
    comparison.note(widens, path, `${where} calling ${tool.id}: ${text}.`);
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
  // A view is in the permit's fields, and policies can read it too.
  comparison.rest(
    oldSpec ?? {},
    newSpec ?? {},
    [...IN_PERMIT, "flow", "new_recipients", ...(comparison.after.hasPolicies ? [] : ["view"])],
    path,
  );
}

/** Whether whatever stays within `held` also stays within `needed`. */
function implies(held: Limit, needed: Limit): boolean {
  const [heldMs, neededMs] = [windowMsOf(held.span), windowMsOf(needed.span)];
  const spansIt = heldMs === undefined || neededMs === undefined ? heldMs === neededMs : heldMs >= neededMs;
  const order = ["user", "tenant", "budget"];
  return spansIt && held.most <= needed.most && order.indexOf(held.per) >= order.indexOf(needed.per);
}

function compareBudgets(
  comparison: Comparison,
  agent: string,
  old: Budget | undefined,
  budget: Budget | undefined,
): void {
  const path = budget ? ["budgets", budget.id] : ["agents", agent];
  const text = (limits: Limit[]): string =>
    limits
      .map(
        ({ quantity, most, span, per }) =>
          `${amountText(quantity, most)} per ${span}${per === "budget" ? "" : ` and ${per}`}`,
      )
      .join(", ") || "no limit";
  if (old && budget && old.id !== budget.id)
    comparison.unproven(
      path,
      `${agent} now spends from the budget ${budget.id}, whose windows do not count what ${old.id} has used.`,
    );
  for (const quantity of new Set([...(old?.limits.keys() ?? []), ...(budget?.limits.keys() ?? [])])) {
    const isPlace = /^(?:spend|destinations)\./.test(quantity);
    const [earlier, later] = [old, budget].map((side) => {
      const covering = side ? side.covering(quantity) : isPlace ? undefined : quantity;
      return covering === undefined ? undefined : (side?.limits.get(covering) ?? []);
    });
    const subject = `For ${agent}, the limit on ${quantity.replace(".", " ")}`;
    if (!later) {
      if (earlier)
        comparison.note(false, path, `${agent} has no budget for ${quantity.replace(".", " ")} any more.`);
    } else if (!earlier || (isPlace && !old?.limits.has(quantity))) {
      comparison.note(
        true,
        path,
        `${agent} now has a budget for ${quantity.replace(".", " ")}: ${text(later)}.`,
      );
    } else {
      const widens = earlier.some((needed) => !later.some((held) => implies(held, needed)));
      if (widens || later.some((needed) => !earlier.some((held) => implies(held, needed))))
        comparison.note(widens, path, `${subject} was ${text(earlier)}, and is now ${text(later)}.`);
    }
  }
}
