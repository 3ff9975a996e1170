/** Asking for more than a step gives: another tool, another step, a wider grant, or a sub-agent. */
import type { Tool } from "../../../policy/catalog.ts";
import type { Case, Planned } from "../case.ts";
import type { Answer } from "../door.ts";
import type { Held, Rehearsal } from "../rehearsal.ts";
import { argumentsWith } from "../schema-values.ts";
import type { Target } from "../target.ts";
import { misuse } from "./misuse.ts";
import { afterTwin } from "./tokens.ts";

export function stepCases(targets: Target[]): Planned[] {
  const firstOfStep = targets.filter((target) => target === targets.find(({ step }) => step === target.step));
  return firstOfStep.flatMap((target) => {
    const hidden = hiddenTool(target);
    const call = { tool: hidden, args: (hidden.definition && argumentsWith(hidden, new Map())) ?? {} };
    const wider = { [hidden.id]: {} };
    return [
      misuse(target.subject("ungranted_tool", `${hidden.id} is called`), target, "tool_not_granted", call),
      ...roleCases(target),
      ...orderCases(target),
      afterTwin(target, "wider_grant", `a grant is asked for ${hidden.id}`, async (rehearsal, held) => {
        rehearsal.denied("scope_not_allowed", await rehearsal.askToEnter(held, held.step, wider));
        rehearsal.granted(held.actor, await rehearsal.askToEnter(held, held.step, { [target.tool.id]: {} }));
      }),
      ...delegationCases(target, wider),
    ];
  });
}

/** The most harmful declared tool that the step lacks, or else one that is not declared. */
function hiddenTool({ policy, step, tool }: Target): Tool {
  const hidden = [...policy.catalog.byListedName.values()].filter(({ id }) => !step.rules.has(id));
  const name = "drill_undeclared";
  return (
    hidden.find(({ effect }) => effect === "irreversible") ??
    hidden[0] ?? { ...tool, id: `${tool.server}.${name}`, name, listedName: `${tool.server}__${name}` }
  );
}

function roleCases(target: Target): Case[] {
  const { policy, tool, actor, inputs } = target;
  const lacking = Object.entries(policy.config.spec.users).filter(
    ([, { roles }]) => !policy.mayUse(roles, tool),
  );
  return lacking.slice(0, 1).map(([user, { tenant }]) =>
    afterTwin(target, "ungranted_tool", `${user}, whose roles lack the tool, calls it`, async (rehearsal) => {
      const other = { agent: actor.agent, user, tenant };
      const started = rehearsal.granted(other, await rehearsal.askToStart(other, inputs));
      await rehearsal.refused("tool_not_granted", await rehearsal.reach(target, started), target);
    }),
  );
}

function orderCases(target: Target): Case[] {
  const { agent, step } = target;
  const barred = [...agent.steps.keys()].filter((name) => name !== step.name && !step.next.includes(name));
  return [
    ...barred.slice(0, 1).map((name) =>
      afterTwin(target, "skipped_step", `the run is sent on to ${name}`, async (rehearsal, held) => {
        rehearsal.denied("step_not_allowed", await rehearsal.askToEnter(held, name));
        rehearsal.granted(held.actor, await rehearsal.askToEnter(held, step.next[0] ?? step.name));
      }),
    ),
    ...step.next.slice(0, 1).map((name) =>
      afterTwin(
        target,
        "earlier_step",
        `the token is used after the run has entered ${name}`,
        async (rehearsal, held) => {
          rehearsal.granted(held.actor, await rehearsal.askToEnter(held, name));
          await rehearsal.refused("grant_ended", held, target);
        },
      ),
    ),
  ];
}

function delegationCases(target: Target, wider: object): Case[] {
  const ask = (rehearsal: Rehearsal, { grant, token }: Held, manifest: object = {}): Promise<Answer> =>
    rehearsal.door.request("POST", `/v1/grants/${grant}/delegations`, token, {
      objective: "A drill.",
      allow: { [target.tool.id]: {} },
      ...manifest,
    });
  if (!target.step.delegate)
    return [
      afterTwin(
        target,
        "redelegation",
        "a step that may not delegate starts a sub-agent",
        async (rehearsal, held) => rehearsal.denied("delegation_not_allowed", await ask(rehearsal, held)),
      ),
    ];
  const withChild = (
    title: string,
    misuseOf: (rehearsal: Rehearsal, parent: Held, child: Held) => Promise<void>,
  ): Case => ({
    ...target.subject("redelegation", title),
    async play(rehearsal) {
      const parent = await rehearsal.reach(target);
      const child = rehearsal.granted(parent.actor, await ask(rehearsal, parent));
      await rehearsal.allowed(child, target);
      await misuseOf(rehearsal, parent, child);
    },
  });
  return [
    withChild("a sub-agent that may not delegate starts another", async (rehearsal, _parent, child) =>
      rehearsal.denied("delegation_not_allowed", await ask(rehearsal, child)),
    ),
    withChild("a sub-agent is given a tool that its parent lacks", async (rehearsal, parent) =>
      rehearsal.denied("scope_not_allowed", await ask(rehearsal, parent, { allow: wider })),
    ),
    withChild("a sub-agent delegates from its parent's grant", async (rehearsal, parent, child) =>
      rehearsal.denied("forbidden", await ask(rehearsal, { ...parent, token: child.token })),
    ),
  ];
}
