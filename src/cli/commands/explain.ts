import { suggest } from "../../config/problems.ts";
import { policyAtRest } from "../../deployment/at-rest.ts";
import { parseOrNothing } from "../../gateway/filter.ts";
import type { Inputs } from "../../model/grant.ts";
import { isObject, type JsonObject, listOf, own } from "../../model/json.ts";
import { FOUND } from "../../model/objects.ts";
import type { Policy } from "../../policy/policy.ts";
import { explainPast } from "../../review/explain/past.ts";
import { explainWhatIf, type WhatIf } from "../../review/explain/what-if.ts";
import { readAttributes } from "../attributes.ts";
import { describeExplanation } from "../describe-explanation.ts";
import { readInputs, splitPair } from "../inputs.ts";
import { type CommonOptions, EXIT, print, usageError } from "../output.ts";
import { withState } from "../with-state.ts";

interface ExplainOptions extends CommonOptions {
  agent?: string;
  user?: string;
  tenant?: string;
  purpose?: string;
  step?: string;
  tool?: string;
  args?: string;
  input?: string[];
  found?: string[];
  attribute?: string[];
}

export async function explain(options: ExplainOptions, decision: string | undefined): Promise<void> {
  const { config: _config, json: _json, ...whatIf } = options;
  if (decision !== undefined && Object.keys(whatIf).length > 0)
    throw usageError("A past decision takes no what-if options.", "Give the decision or the options.");
  const explanation = await withState({ ...options, mustExist: decision !== undefined }, async (state) => {
    const { policy, ownFiles } = await policyAtRest(options.config, state);
    return decision === undefined
      ? explainWhatIf(policy, ownFiles, readWhatIf(policy, options))
      : explainPast(state.store, policy, decision);
  });
  await print(options, explanation, ...describeExplanation(explanation));
  if (explanation.verdict !== "allow") process.exitCode = EXIT.finding;
}

function readWhatIf(policy: Policy, options: ExplainOptions): WhatIf {
  const { user, tenant, purpose, tool } = options;
  if (options.agent === undefined || user === undefined || tool === undefined)
    throw usageError("There is nothing to explain.", "Give a decision's id, or --agent, --user and --tool.");
  const agent = policy.agents.get(options.agent);
  if (!agent)
    throw usageError(`There is no agent "${options.agent}".`, suggest(options.agent, policy.agents.keys()));
  const name = options.step ?? agent.start;
  const step = agent.steps.get(name);
  if (!step) throw usageError(`${agent.name} has no step "${name}".`, suggest(name, agent.steps.keys()));

  const inputs = readInputs(agent, options.input ?? []);
  for (const reference of step.references) {
    const [, input] = reference.split(/^\$input\./);
    if (input !== undefined && own(inputs, input) === undefined)
      throw usageError(`The step ${name} needs the input ${input}.`, `Add --input ${input}=VALUE.`);
  }
  return {
    agent: agent.name,
    user,
    tenant,
    purpose,
    step: name,
    tool,
    args: readArguments(options.args ?? "{}", policy.limits.json_depth),
    inputs: { ...inputs, ...readFound(agent.findable, options.found ?? []) },
    attributesOf: readAttributes(policy.config.spec, options.attribute ?? []),
  };
}

function readArguments(text: string, maxDepth: number): JsonObject {
  const args = parseOrNothing(text, maxDepth);
  if (!isObject(args)) throw usageError("--args is not a JSON object.", `Write --args '{"id":"A-17"}'.`);
  return args;
}

function readFound(findable: string[], pairs: string[]): Inputs {
  const found: Inputs = {};
  for (const [type, id] of pairs.map((pair) => splitPair("--found", pair))) {
    if (!findable.includes(FOUND + type)) {
      const types = findable.map((reference) => reference.slice(FOUND.length));
      throw usageError(`No tool of this agent finds a ${type}.`, suggest(type, types));
    }
    found[FOUND + type] = [...listOf(found[FOUND + type] ?? []), id];
  }
  return found;
}
