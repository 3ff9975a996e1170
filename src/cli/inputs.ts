import { suggest } from "../config/problems.ts";
import type { Inputs } from "../model/grant.ts";
import { listOf, readNumber, type Scalar } from "../model/json.ts";
import type { Agent } from "../policy/workflow.ts";
import { usageError } from "./output.ts";

/** Reads `--input NAME=VALUE`. A value is text unless its input is declared with another type. */
export function readInputs(agent: Agent, pairs: string[]): Inputs {
  const given = new Map<string, Scalar[]>();
  for (const pair of pairs) {
    const [name, text] = splitPair("--input", pair);
    if (!agent.inputs.has(name))
      throw usageError(`${agent.name} has no input "${name}".`, suggest(name, agent.inputs.keys()));
    given.set(name, [
      ...(given.get(name) ?? []),
      readValue(`input ${name}`, text, listOf(agent.inputs.get(name))[0] ?? "string"),
    ]);
  }
  return Object.fromEntries(
    [...given].map(([name, values]) => [
      name,
      values.length > 1 || Array.isArray(agent.inputs.get(name)) ? values : (values[0] as Scalar),
    ]),
  );
}

export function splitPair(option: string, pair: string): [name: string, value: string] {
  const [name = "", text] = pair.split(/=(.*)/s);
  if (text === undefined) throw usageError(`${option} ${pair} has no value.`, `Write ${option} NAME=VALUE.`);
  return [name, text];
}

const FORMS: Record<string, RegExp> = {
  boolean: /^(?:true|false)$/,
  integer: /^-?(?:0|[1-9]\d*)$/,
  number: /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/,
};

export function readValue(what: string, text: string, type: string): Scalar {
  if (type === "string") return text;
  if (!FORMS[type]?.test(text))
    throw usageError(`The ${what} is of type ${type}, and "${text}" is not.`, "Correct the value.");
  return type === "boolean" ? text === "true" : readNumber(text);
}
