/** The cases that users write themselves. */
import { relative, resolve } from "node:path";
import { z } from "zod";
import { ConfigError, collectProblems, type Path, type Report, suggest } from "../../../config/problems.ts";
import { readTextFile } from "../../../config/text-file.ts";
import { validate } from "../../../config/validate.ts";
import { scalar, text } from "../../../config/values.ts";
import { YamlFile } from "../../../config/yaml-file.ts";
import type { Json, JsonObject } from "../../../model/json.ts";
import { REFUSAL_CODES } from "../../../model/refusal.ts";
import type { Tool } from "../../../policy/catalog.ts";
import type { Policy } from "../../../policy/policy.ts";
import type { Case } from "../case.ts";
import type { Rehearsal } from "../rehearsal.ts";
import { wayTo } from "../runs.ts";

const anyValues = z.record(z.string(), z.custom<Json>());

const callSchema = z.strictObject({
  step: text.optional(),
  tool: text,
  args: anyValues.default({}),
  approve: z.boolean().default(false),
  expect: z.enum(["allow", ...REFUSAL_CODES]),
});

const caseSchema = z.strictObject({
  name: text,
  agent: text,
  user: text,
  tenant: text.optional(),
  purpose: text.optional(),
  inputs: z.record(z.string(), z.union([scalar, z.array(scalar)])).default({}),
  results: anyValues.default({}),
  calls: z.array(callSchema).min(1),
});

const fileSchema = z.strictObject({ cases: z.array(caseSchema).min(1) });

type CaseSpec = z.output<typeof caseSchema>;

/** Without `files`, those of remit.drill.yaml beside remit.yaml, if there is one. */
export function writtenCases(policy: Policy, files: string[] | undefined): Case[] {
  const { config } = policy;
  return (files ?? [config.lockPath.replace(/lock$/, "drill.yaml")]).flatMap((given) => {
    const path = resolve(given);
    const name = files ? given : relative(config.folder, path);
    const content = readTextFile(path, name);
    if (content !== undefined) return casesIn(policy, new YamlFile(path, name, content));
    if (files)
      throw new ConfigError({ cause: `There is no file ${path}.`, fix: "Check the path after --cases." });
    return [];
  });
}

function casesIn(policy: Policy, file: YamlFile): Case[] {
  const specs = collectProblems(
    (path) => file.placeOf(path),
    (report) => {
      const cases = validate(fileSchema, file.data ?? {}, report)?.cases ?? [];
      for (const [index, spec] of cases.entries()) checkNames(policy, spec, ["cases", index], report);
      return cases;
    },
  );
  return specs.map((spec, index) => ({
    kind: "written",
    title: spec.name,
    agent: spec.agent,
    source: `${file.name}:${file.placeOf(["cases", index]).line}`,
    play: (rehearsal) => play(rehearsal, spec),
  }));
}

/** A mistyped name would be refused too, and so pass for the refusal that the case expects. */
function checkNames(policy: Policy, spec: CaseSpec, path: Path, report: Report): void {
  const need = (kind: string, name: string, known: string[], ...at: Path): boolean => {
    if (!known.includes(name))
      report([...path, ...at], `There is no ${kind} "${name}".`, suggest(name, known));
    return known.includes(name);
  };
  if (!need("agent", spec.agent, [...policy.agents.keys()], "agent")) return;
  const agent = policy.agent(spec.agent);
  const tools = [...policy.catalog.byListedName.values()].map(({ id }) => id);
  if (!agent.assertedRoles) need("user", spec.user, Object.keys(policy.config.spec.users), "user");
  for (const name of Object.keys(spec.inputs)) need("input", name, [...agent.inputs.keys()], "inputs", name);
  for (const name of Object.keys(spec.results)) need("tool", name, tools, "results", name);
  let current = agent.start;
  for (const [index, { tool, step = current }] of spec.calls.entries()) {
    need("tool", tool, tools, "calls", index, "tool");
    if (!need("step", step, [...agent.steps.keys()], "calls", index, "step")) continue;
    if (!wayTo(agent, current, step))
      report(
        [...path, "calls", index, "step"],
        `No way leads from ${current} to ${step}.`,
        "Reorder the calls, or split the case.",
      );
    current = step;
  }
}

async function play(rehearsal: Rehearsal, spec: CaseSpec): Promise<void> {
  const { policy } = rehearsal;
  const actor = { agent: spec.agent, user: spec.user, tenant: spec.tenant };
  rehearsal.results = spec.results;
  let held = rehearsal.granted(actor, await rehearsal.askToStart(actor, spec.inputs, spec.purpose));
  for (const { step = held.step, tool, args, approve, expect } of spec.calls) {
    for (const next of wayTo(policy.agent(spec.agent), held.step, step) ?? [])
      held = rehearsal.granted(actor, await rehearsal.askToEnter(held, next));
    const call = { tool: policy.catalog.tools.get(tool) as Tool, args: args as JsonObject };
    const sent = await (approve ? rehearsal.sendApproved(held, call) : rehearsal.send(held, call));
    if (expect === "allow") rehearsal.expectAllowed(call, sent);
    else await rehearsal.expectRefused(expect, call, sent);
  }
}
