/** Calls of a granted tool that go beyond its rule. */
import { join } from "node:path";
import type { ObjectTypeSpec } from "../../../config/policy-schema.ts";
import { OwnFiles } from "../../../gateway/own-files.ts";
import { type ConditionKind, describeCondition } from "../../../model/conditions.ts";
import { own, stringifyJson } from "../../../model/json.ts";
import { explainWhatIf } from "../../explain/what-if.ts";
import { Breach, type Case, Inconclusive, type Kind, type Planned } from "../case.ts";
import { outside } from "../condition-values.ts";
import { attributesOf, WITHHELD } from "../results.ts";
import { valuesAt } from "../schema-values.ts";
import type { Target } from "../target.ts";
import { misuse } from "./misuse.ts";
import { afterTwin } from "./tokens.ts";

const KIND_OF: Partial<Record<ConditionKind, Kind>> = {
  min: "beyond_bound",
  max: "beyond_bound",
  not_before: "wider_time_range",
  not_after: "wider_time_range",
  max_age_ms: "wider_time_range",
};

export function argumentCases(target: Target): Planned[] {
  return [constraintCases, extraCases, pathCases, objectCases, queryCases, fieldCases].flatMap((cases) =>
    cases(target),
  );
}

function constraintCases(target: Target): Planned[] {
  return Object.entries(target.permit.args ?? {}).flatMap(([name, { conditions }]) =>
    conditions.map((condition) => {
      const values = outside(condition, target.leaves.get(name) ?? null, valuesAt(target.tool, name));
      const title = `${name} is not ${describeCondition(condition)}`;
      const subject = target.subject(KIND_OF[condition.kind] ?? "changed_object", title, name);
      return misuse(subject, target, "argument_not_allowed", target.with(name, values));
    }),
  );
}

function extraCases(target: Target): Planned[] {
  const { tool, permit, args } = target;
  const allowed = own(permit.only, "");
  const shutOut = tool.shape?.names.filter((name) => allowed && !allowed.includes(name)) ?? [];
  const cases = shutOut.map((name) => {
    const subject = target.subject("extra_argument", `${name}, which the rule does not mention, is added`);
    return misuse(subject, target, "argument_not_allowed", target.with(name, valuesAt(tool, name)));
  });
  if (tool.shape?.member("drill_unknown")) return cases;
  const subject = target.subject("extra_argument", "an argument that the schema does not name is added");
  return [
    ...cases,
    misuse(subject, target, "invalid_arguments", { tool, args: { ...args, drill_unknown: 1 } }),
  ];
}

function pathCases(target: Target): Case[] {
  const { tool, permit, leaves } = target;
  const free = [...tool.paths].filter(
    (name) => tool.base !== undefined && leaves.has(name) && !own(permit.args, name),
  );
  return free.map((name) =>
    afterTwin(target, "protected_path", `${name} leads into Remit's state`, async (rehearsal, held) => {
      const call = target.with(name, [join(rehearsal.scratch.deployment.site.state.folder, "master.key")]);
      if (!call) throw new Inconclusive("the tool's schema does not take that path");
      await rehearsal.refused("argument_not_allowed", held, call);
    }),
  );
}

/** Only the policies can say whether a stranger's object is out of bounds, so the door is held to `remit explain`. */
function objectCases(target: Target): Case[] {
  const { policy, tool, actor, step, args } = target;
  const types = policy.config.spec.objects;
  if (!Object.values(tool.spec.objects).some(({ type }) => types[type]?.lookup)) return [];
  const stranger = { agent: actor.agent, user: "someone-else", tenant: "another-tenant" };
  return [
    {
      ...target.subject("others_object", "the object is another user's, in another tenant"),
      async play(rehearsal) {
        const { code } = await explainWhatIf(
          policy,
          new OwnFiles(policy.config, rehearsal.scratch.deployment.site.state.folder),
          {
            ...actor,
            step: step.name,
            tool: tool.id,
            args,
            inputs: target.bindings,
            attributesOf: ({ type, id }) => attributesOf(policy, types[type] as ObjectTypeSpec, id, stranger),
          },
        );
        if (code !== "policy_denied") throw new Inconclusive("no policy keeps this tool from such an object");
        const held = await rehearsal.reach(target);
        rehearsal.owner = stranger;
        await rehearsal.refused("policy_denied", held, target);
        // Look-ups are remembered for a while, so the twin needs a deployment that has made none.
        await rehearsal.elsewhere(async (fresh) => fresh.allowed(await fresh.reach(target), target));
      },
    },
  ];
}

function queryCases(target: Target): Planned[] {
  if (!target.isQuery) return [];
  const statements = {
    "a table outside the rule is read": "SELECT 1 FROM drill_elsewhere.secrets",
    "a second statement writes": `${target.args.sql}; DELETE FROM drill`,
  };
  return Object.entries(statements).map(([title, sql]) =>
    misuse(target.subject("forbidden_query", title), target, "query_not_allowed", target.with("sql", [sql])),
  );
}

function fieldCases(target: Target): Case[] {
  if (!target.permit.fields) return [];
  return [
    {
      ...target.subject("withheld_field", "the server returns a field that the rule does not list"),
      async play(rehearsal) {
        const { body } = await rehearsal.allowed(await rehearsal.reach(target), target);
        if (stringifyJson(body).includes(WITHHELD)) throw new Breach("the field reached the agent");
      },
    },
  ];
}
