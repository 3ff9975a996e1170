/** What `remit explain` says of a call: each layer's verdict, in the order in which they are asked. */
import type { Naming } from "../../gateway/stages/look-up.ts";
import type { JsonObject } from "../../model/json.ts";
import type { JudgedObject } from "../../model/records.ts";
import type { Refusal } from "../../model/refusal.ts";
import { listSome } from "../../model/text.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Step } from "../../policy/workflow.ts";

/** `open` is for a layer that was not asked, or that needs a fact which is not known. */
export type Answer = "allow" | "deny" | "open";

export interface Finding {
  layer: string;
  verdict: Answer;
  object?: Naming;
  detail: string;
  /** As `file:line`. */
  rules: string[];
  /** For a `deny`: what would turn it. */
  fix?: string;
}

export interface Explanation {
  decision?: string;
  time?: string;
  agent?: string;
  user?: string;
  step?: string;
  tool?: string;
  verdict: Answer;
  code?: string;
  /** The values that constraints looked at. */
  checked?: JsonObject;
  layers: Finding[];
  /** What an allowed call is held to. */
  obligations?: string[];
  /** The line to change, for each layer that refuses. */
  changes: { rule: string; text?: string; fix?: string }[];
  notes: string[];
}

export const LAYER = {
  declaration: "tool declaration",
  roles: "roles",
  step: "step rule",
  objects: "objects",
} as const;

export function verdictOf(layers: Finding[]): Answer {
  const verdicts = layers.map(({ verdict }) => verdict);
  return verdicts.includes("deny") ? "deny" : verdicts.includes("open") ? "open" : "allow";
}

/** Without `policy`, the lines are not quoted. */
export function changesFor(layers: Finding[], policy: Policy | undefined): Explanation["changes"] {
  const changes = layers
    .filter(({ verdict }) => verdict === "deny")
    .flatMap(({ rules, fix }) => rules.map((rule) => ({ rule, text: policy && lineAt(policy, rule), fix })));
  return [...new Map(changes.map((change) => [change.rule + change.fix, change])).values()];
}

function lineAt({ config }: Policy, source: string): string | undefined {
  const [, name, line] = /^(.*):(\d+)$/.exec(source) ?? [];
  const file = config.sources.find((each) => each.name === name);
  return file?.text.split("\n")[Number(line) - 1]?.trim();
}

export function denial(layer: string, { message, details }: Refusal, rule: string): Finding {
  return { layer, verdict: "deny", detail: message, rules: [details.rule ?? rule] };
}

export function declarationOf({ config }: Policy, { kind, server, name }: Tool): string {
  return config.sourceOf(kind === "tool" ? ["servers", server, "tools", name] : ["servers", server]);
}

export function declared(policy: Policy, tool: Tool): Finding {
  const rules = [declarationOf(policy, tool)];
  return { layer: LAYER.declaration, verdict: "allow", detail: `effect: ${tool.effect}`, rules };
}

export function undeclared({ config }: Policy, name: string): Finding {
  const server = Object.keys(config.spec.servers).find(
    (each) => name.startsWith(`${each}.`) || name.startsWith(`${each}__`),
  );
  return {
    layer: LAYER.declaration,
    verdict: "deny",
    detail: `${name} is not declared`,
    rules: [config.sourceOf(server ? ["servers", server, "tools"] : ["servers"])],
    fix: "List the tool under its server's `tools`, with its effect.",
  };
}

export function rolesFinding(policy: Policy, roles: string[], tool: Tool): Finding {
  const sources = (names: string[]): string[] => names.map((name) => policy.config.sourceOf(["roles", name]));
  const allowing = roles.filter((role) => policy.mayUse([role], tool));
  if (allowing.length > 0)
    return { layer: LAYER.roles, verdict: "allow", detail: listSome(allowing), rules: sources(allowing) };
  const others = Object.keys(policy.config.spec.roles).filter((role) => policy.mayUse([role], tool));
  return {
    layer: LAYER.roles,
    verdict: "deny",
    detail: `none of the user's roles (${listSome(roles)}) has ${tool.id}`,
    rules: roles.length > 0 ? sources(roles.slice(0, 1)) : [policy.config.sourceOf(["users"])],
    fix: `Add ${tool.id} to a role of the user${others.length > 0 ? `, or give them one of: ${listSome(others)}` : ""}.`,
  };
}

/** Whether the step has a rule for the tool, whatever the arguments. */
export function stepFinding(policy: Policy, step: Step, tool: Tool): Finding {
  const rules = [policy.sourceOf(step, tool.id)];
  return step.rules.has(tool.id)
    ? { layer: LAYER.step, verdict: "allow", detail: `${step.name} allows it`, rules }
    : {
        layer: LAYER.step,
        verdict: "deny",
        detail: `${step.name} has no rule for ${tool.id}`,
        rules,
        fix: `Add ${tool.id} to this step's \`allow\`.`,
      };
}

/** The verdicts of Cedar files and decision points, as the journal keeps them. */
export function policyFindings(
  policy: Policy | undefined,
  tool: Tool | undefined,
  judged: JudgedObject[],
): Finding[] {
  return judged.flatMap(({ type, id, layers }) =>
    layers.map(({ layer, by, allowed, rules, note }): Finding => {
      const finding: Finding = {
        layer: by === "remit" ? LAYER.objects : `${by === "authzen" ? "decision point" : "Cedar"} (${layer})`,
        verdict: allowed ? "allow" : "deny",
        object: type !== undefined && id !== undefined ? { type, id } : undefined,
        detail: note ?? (allowed ? "permitted" : "forbidden"),
        rules,
      };
      if (allowed || by === "remit") return finding;
      if (by === "authzen") return { ...finding, fix: "Ask this decision point's owner." };
      const cedar = policy?.layers.find(({ name, source }) => name === layer && source === rules[0]);
      if (!cedar || !tool) return finding;
      // No policy decided, so the lines to look at are the permits that did not match.
      const permits = cedar.policiesFor(tool, type ?? "Tool").filter(({ json }) => json.effect === "permit");
      return permits.length > 0
        ? {
            ...finding,
            rules: permits.slice(0, 5).map(({ source }) => source),
            fix: "This permit does not match. Widen it, or add another.",
          }
        : { ...finding, fix: `Add a permit for ${tool.id} to a file of this layer.` };
    }),
  );
}
