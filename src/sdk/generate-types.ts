/** The TypeScript that `remit types` writes: one `AgentTypes` for each agent. */
import { compile } from "json-schema-to-typescript";
import type { InputType } from "../config/schema.ts";
import { approximate, asArray, asObject, isObject, type Json, type JsonObject, own } from "../model/json.ts";
import { resolveRef, selfContained } from "../model/schema-refs.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Agent } from "../policy/workflow.ts";

const quote = JSON.stringify;

export async function generateTypes(agents: Agent[]): Promise<string> {
  const rules = agents.flatMap(({ steps }) =>
    [...steps.values()].flatMap((step) => [...step.rules.values()]),
  );
  const tools = [...new Set(rules.map(({ tool }) => tool))].filter(({ kind }) => kind === "tool");
  // A namespace for each tool, since two schemas may well name their definitions alike.
  const namespaces = new Map<Tool, string>();
  const taken = new Set<string>();
  for (const tool of tools) {
    let name = `Tool_${tool.id.replace(/\W/g, "_")}`;
    while (taken.has(name)) name += "_";
    taken.add(name);
    namespaces.set(tool, name);
  }
  const lines = [
    "// Written by `remit types` from remit.yaml and remit.lock. Do not edit.",
    "",
    ...block(
      "export interface Agents",
      agents.flatMap((agent) => agentType(agent, namespaces)),
    ),
  ];
  for (const [tool, name] of namespaces)
    lines.push("", ...block(`declare namespace ${name}`, await argumentsType(tool)));
  return `${lines.join("\n")}\n`;
}

function block(head: string, lines: string[]): string[] {
  return [`${head} {`, ...lines.map((line) => line && `  ${line}`), "}"];
}

function agentType({ name, inputs, steps }: Agent, namespaces: Map<Tool, string>): string[] {
  const inputLines = [...inputs].map(([input, type]) => `${quote(input)}?: ${inputType(type)};`);
  const stepLines = [...steps.values()].flatMap((step) => {
    const tools = [...step.rules.values()].flatMap(({ tool }) =>
      namespaces.has(tool)
        ? [...new Set([tool.id, tool.listedName])].map(
            (key) => `${quote(key)}: ${namespaces.get(tool)}.Arguments;`,
          )
        : [],
    );
    const enters = [...new Set([step.name, ...step.next])].map((next) => quote(next)).join(" | ");
    return block(`${quote(step.name)}:`, [`enters: ${enters};`, ...block("tools:", tools)]);
  });
  return block(`${quote(name)}:`, [
    `name: ${quote(name)};`,
    ...(inputs.size > 0 ? block("inputs:", inputLines) : ["inputs: Record<string, never>;"]),
    ...block("steps:", stepLines),
  ]);
}

function inputType(type: InputType | undefined): string {
  if (type === undefined) return "string | number | boolean | (string | number | boolean)[]";
  if (Array.isArray(type)) return `${inputType(type[0])}[]`;
  return type === "integer" ? "number" : type;
}

async function argumentsType({ definition }: Tool): Promise<string[]> {
  const pinned = asObject(approximate(definition?.inputSchema ?? { additionalProperties: true }));
  const whole = selfContained(pinned, pinned);
  const text = await compile(
    { type: "object", ...asObject(typeKeywords(whole, whole)) } as object,
    "Arguments",
    {
      bannerComment: "",
      additionalProperties: false,
      ignoreMinAndMaxItems: true,
      $refOptions: { resolve: { external: false } },
    },
  );
  return text.trimEnd().split("\n");
}

/**
 * Only what shapes a type. A server wrote the schema, and the library would copy other keywords into the
 * code (`tsType`) or fetch what they name (`$ref`).
 */
function typeKeywords(node: Json | undefined, root: JsonObject): Json | undefined {
  if (Array.isArray(node)) return node.map((item) => typeKeywords(item, root) ?? {});
  if (!isObject(node)) return typeof node === "boolean" ? node : undefined;
  const inner = (schema: Json | undefined): Json | undefined => typeKeywords(schema, root);
  const each = (schemas: Json | undefined): Json | undefined =>
    isObject(schemas)
      ? Object.fromEntries(Object.entries(schemas).map(([key, schema]) => [key, inner(schema) ?? {}]))
      : undefined;
  const isLocal = /^#\/\$defs\/\w+$/.test(String(node.$ref)) && resolveRef(root, node.$ref) !== undefined;
  const isOpen =
    node.patternProperties !== undefined || (node !== root && node.type === "object" && !node.properties);
  const kept = {
    type: node.type,
    enum: node.enum,
    const: node.const,
    $ref: isLocal ? node.$ref : undefined,
    $defs: each(node.$defs),
    properties: each(node.properties),
    // Real schemas mark arguments that have a default as required, and Remit lets those be left out.
    required:
      node.required &&
      asArray(node.required).filter(
        (name) => asObject(own(asObject(node.properties), String(name))).default === undefined,
      ),
    additionalProperties:
      isOpen && !isObject(node.additionalProperties) ? true : inner(node.additionalProperties),
    items: inner(node.prefixItems ?? node.items),
    allOf: inner(node.allOf),
    anyOf: inner(node.anyOf),
    oneOf: inner(node.oneOf),
  };
  return Object.fromEntries(Object.entries(kept).filter(([, value]) => value !== undefined));
}
