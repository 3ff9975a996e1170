/** Made-up users and inputs, with which a run can reach any step. */
import type { InputType } from "../../config/schema.ts";
import { satisfies } from "../../model/constraint.ts";
import type { Actor, Inputs } from "../../model/grant.ts";
import { isNumeric, isObject, type Json, listOf, type Scalar } from "../../model/json.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Agent } from "../../policy/workflow.ts";
import { now } from "../../store/clock.ts";
import { allowancesOf } from "../reach.ts";
import { hostIn, likelyInside } from "./condition-values.ts";
import { valuesAt } from "./schema-values.ts";

/** Someone whose roles allow all these tools. One with a tenant suits more rules. */
export function actorFor(policy: Policy, agent: Agent, tools: Tool[]): Actor | undefined {
  const listed = Object.entries(policy.config.spec.users).map(([user, { roles, tenant }]) => ({
    user,
    roles,
    tenant,
  }));
  const asserted = agent.assertedRoles
    ? [{ user: "drill-user", roles: agent.assertedRoles, tenant: "drill" }]
    : [];
  const able = [...asserted, ...listed].filter(({ roles }) =>
    tools.every((tool) => policy.mayUse(roles, tool)),
  );
  const chosen = able.find(({ tenant }) => tenant !== undefined) ?? able[0];
  return chosen && { agent: agent.name, user: chosen.user, tenant: chosen.tenant };
}

/** What the declaration says that an argument is for. */
export function valuesByRole(policy: Policy, agent: Agent, tool: Tool, name: string): Json[] {
  const hosts = agent.budget?.hostPatterns.map(hostIn) ?? [];
  if (tool.spec.urls.includes(name))
    return hosts.flatMap((host) => [`https://${host}/`, `https://${host}/2`]);
  if (tool.spec.recipients.includes(name)) return ["drill@example.com", "drill-2@example.com"];
  if (tool.paths.has(name)) return ["drill", "drill-2"].map((file) => `${tool.base ?? ""}/${file}`);
  if (!tool.spend.some(({ currency_arg }) => currency_arg === name)) return [];
  const currencies = Object.keys(policy.config.spec.budgets[agent.budget?.id ?? ""]?.spend ?? {});
  return currencies.flatMap((code) => [code, code.toLowerCase()]);
}

/** Two sets of inputs, which differ wherever they can. Each value suits the places where rules use it. */
export function inputsFor(policy: Policy, agent: Agent): [Inputs, Inputs] {
  const uses = new Map<string, Json[][]>();
  for (const { tool, permit } of allowancesOf(policy, agent)) {
    for (const [name, { conditions }] of Object.entries(permit.args ?? {})) {
      const known = { conditions: conditions.filter(({ kind }) => kind !== "unbound") };
      const likely = [...valuesByRole(policy, agent, tool, name), ...known.conditions.flatMap(likelyInside)];
      const byKey: Record<string, Json[]> = {
        equals: valuesAt(tool, name, likely).filter((value) => satisfies(known, value, now())),
        min: [1, 2],
        max: [1000, 1001],
        under: likely,
        host: [...(agent.budget?.hostPatterns.map(hostIn) ?? []), "example.com", "example.org"],
        domain: ["example.com", "example.org"],
        from: ["2020-01-01", "2020-02-01"],
        to: ["2100-01-31", "2100-02-28"],
      };
      for (const { kind, bound } of conditions)
        for (const operand of kind === "unbound" ? bound.operands : [])
          if (kind === "unbound") uses.set(operand, [...(uses.get(operand) ?? []), byKey[bound.key] ?? []]);
    }
  }
  const set = (index: number): Inputs =>
    Object.fromEntries(
      [...agent.inputs].map(([name, type]) => {
        const lists = uses.get(`$input.${name}`) ?? [];
        const votes = (value: Json): number => lists.filter((list) => list.includes(value)).length;
        const values = [...new Set([...lists.flat(), "1", "2", 1, 2, true, false])]
          .filter((value) => isOfType(value, type))
          .sort((a, b) => votes(b) - votes(a));
        const [first = "1", second = first] = values;
        const value = index === 0 || votes(second) < votes(first) ? first : second;
        return [name, Array.isArray(type) ? [value] : value];
      }),
    );
  return [set(0), set(1)];
}

function isOfType(value: Json, type: InputType | undefined): value is Scalar {
  if (value === null || Array.isArray(value) || isObject(value)) return false;
  const [name] = listOf(type ?? []);
  return (
    name === undefined || (name === "integer" || name === "number" ? isNumeric(value) : typeof value === name)
  );
}

/** The steps to enter after `from`, by a shortest way. Undefined if there is none. */
export function wayTo(agent: Agent, from: string, to: string): string[] | undefined {
  const ways = new Map<string, string[]>([[from, []]]);
  for (const [name, way] of ways)
    for (const next of agent.steps.get(name)?.next ?? []) if (!ways.has(next)) ways.set(next, [...way, next]);
  return ways.get(to);
}
