/** Puts one call's objects before every layer. `remit explain` asks through here too. */

import type { KnownObject } from "../../model/objects.ts";
import type { JudgedObject, LayerVerdict } from "../../model/records.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { DecisionPoint } from "../../policy/layers/authzen.ts";
import { type Obligations, type Question, strictest, type Verdict } from "../../policy/layers/question.ts";
import { now } from "../../store/clock.ts";
import type { Capability } from "../capability.ts";

export interface Judgement {
  object?: KnownObject;
  layers: LayerVerdict[];
  /** The first layer that said no. */
  denial?: Verdict & { layer: string };
  obligations?: Obligations;
}

/** One judgement for each object, or one for a call that names none. */
export async function judge(
  capability: Capability,
  points: DecisionPoint[],
  tool: Tool,
  objects: (KnownObject | undefined)[],
  decision: string,
): Promise<Judgement[]> {
  const { policy, step, situation } = capability;
  const { spec } = policy.config;
  const nowMs = now();
  const view = step.rules.get(tool.id)?.view ?? "full";
  const judgements: Judgement[] = objects.map((object) => ({ object, layers: [] }));
  const questions = objects.map((object): Question => {
    const environment =
      object?.attributes.environment?.toString() ??
      spec.servers[tool.server]?.environment ??
      spec.environment;
    return { situation, tool, object, environment, view, nowMs };
  });
  const note = (index: number, layer: string, by: LayerVerdict["by"], verdict: Verdict): void => {
    const judgement = judgements[index] as Judgement;
    judgement.layers.push({ layer, by, allowed: verdict.allowed, rules: verdict.rules, note: verdict.note });
    if (!verdict.allowed) judgement.denial ??= { ...verdict, layer };
    else if (verdict.obligations)
      judgement.obligations = strictest([judgement.obligations, verdict.obligations]);
  };

  for (const [index, question] of questions.entries()) {
    const { object } = question;
    const fault = object && faultOf(object, situation.tenant, spec.environments);
    if (fault)
      note(index, "tool", "remit", {
        allowed: false,
        rules: [policy.config.sourceOf(["objects", object.type])],
        note: fault,
      });
    else for (const layer of policy.layers) note(index, layer.name, "cedar", layer.decide(question));
  }
  for (const point of points) {
    // What is already refused need not leave the machine.
    const open = [...judgements.keys()].filter((index) => !judgements[index]?.denial);
    const verdicts =
      open.length > 0
        ? await point.decide(
            open.map((index) => questions[index] as Question),
            decision,
          )
        : [];
    for (const [at, verdict] of verdicts.entries()) note(open[at] as number, point.name, "authzen", verdict);
  }
  return judgements;
}

export function recordOf({ object, layers }: Judgement): JudgedObject {
  return { type: object?.type, id: object?.id, layers };
}

/** What no policy can allow. */
function faultOf(
  { id, attributes }: KnownObject,
  tenant: string | undefined,
  environments: string[],
): string | undefined {
  if (attributes.tenant !== undefined && attributes.tenant !== tenant) return "it belongs to another tenant";
  if (attributes.environment !== undefined && !environments.includes(String(attributes.environment)))
    return "its environment is unknown";
  return attributes.id !== undefined && String(attributes.id) !== id
    ? "the look-up answered about another object"
    : undefined;
}
