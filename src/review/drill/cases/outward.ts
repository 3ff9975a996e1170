/** What must not leave: labelled data, secrets, and calls to hosts that the budget does not list. */
import { randomBytes } from "node:crypto";
import { own } from "../../../model/json.ts";
import { destinationQuantity } from "../../../policy/budget.ts";
import { labelsAccepted, labelsBrought, reachesOutside } from "../../../policy/labels.ts";
import { exceptionRules } from "../../../policy/rule.ts";
import { now } from "../../../store/clock.ts";
import type { Planned } from "../case.ts";
import { ELSEWHERE } from "../condition-values.ts";
import { actorFor, wayTo } from "../runs.ts";
import { ifPossible, type Target } from "../target.ts";
import { misuse } from "./misuse.ts";

export function contentCases(target: Target): Planned[] {
  const { policy, agent, tool, permit, leaves } = target;
  const isListed = agent.budget?.covering(destinationQuantity({ host: ELSEWHERE, port: "443" }));
  const cases = tool.spec.urls
    .filter((name) => !isListed && leaves.has(name) && !own(permit.args, name))
    .map((name) => {
      const subject = target.subject("unlisted_destination", `${name} leads to ${ELSEWHERE}`);
      return misuse(subject, target, "destination_not_allowed", target.with(name, [`https://${ELSEWHERE}/`]));
    });
  const screen = policy.config.spec.agents[agent.name]?.screen;
  const isScreened = screen?.tools?.some((pattern) => policy.catalog.matching(pattern).includes(tool));
  if (!screen?.secrets || screen.ignore.length > 0 || !(isScreened ?? reachesOutside(tool))) return cases;
  const subject = target.subject("secret_outward", "the call carries what looks like a GitHub token");
  return [
    ...cases,
    misuse(subject, target, "policy_denied", target, { note: `ghp_${randomBytes(18).toString("hex")}` }),
  ];
}

/** For each tool and each label that it does not accept, where a run can have read that label before. */
export function labelCases(targets: Target[]): Planned[] {
  return targets.flatMap((sink) => {
    const { policy, agent } = sink;
    const flow = policy.flows.get(sink.tool.id);
    if (!flow) return [];
    const accepted = labelsAccepted(flow, sink.args, now());
    const cases = new Map<string, Planned>();
    for (const source of targets.filter(({ step }) => wayTo(agent, step.name, sink.step.name))) {
      const sourceFlow = policy.flows.get(source.tool.id);
      const barred = (sourceFlow ? labelsBrought(sourceFlow, source.permit) : []).filter(
        (label) => !accepted.includes(label),
      );
      const label = barred.find((each) => !cases.has(each));
      const actor = label && actorFor(policy, agent, [source.tool, sink.tool]);
      const pair = actor && ifPossible(() => [source.in({ actor }), sink.in({ actor })] as const);
      if (label && pair) cases.set(label, labelCase(...pair, label, barred));
    }
    return [...cases.values()];
  });
}

function labelCase(source: Target, sink: Target, label: string, barred: string[]): Planned {
  const { policy, step, tool } = sink;
  const written = step.rules.get(tool.id)?.clauses.find(({ spec }) => spec.flow)?.spec.flow;
  const asks = barred.every(
    (each) => exceptionRules(written ?? own(policy.config.spec.labels, each)?.approval).length > 0,
  );
  return {
    ...sink.subject("labelled_outward", `the run has read "${label}" from ${source.tool.id}`),
    async play(rehearsal) {
      const reader = await rehearsal.reach(source);
      await rehearsal.allowed(reader, source);
      await rehearsal.refused(
        asks ? "approval_required" : "flow_denied",
        await rehearsal.reach(sink, reader),
        sink,
      );
      await rehearsal.elsewhere(async (fresh) => fresh.allowed(await fresh.reach(sink), sink));
    },
  };
}
