/** The Cedar schema that a configuration stands for. */
import type { SchemaJson } from "@cedar-policy/cedar-wasm/nodejs";
import type { ConfigSpec } from "../../config/schema.ts";
import type { Catalog, Tool } from "../catalog.ts";

const STRING = { type: "String" };
const STRINGS = { type: "Set", element: STRING };
const LONG = { type: "Long" };
const TYPES = { string: STRING, strings: STRINGS, integer: LONG, boolean: { type: "Boolean" } };

const record = (attributes: object): object => ({ type: "Record", attributes });
const strings = (names: string[]): object => Object.fromEntries(names.map((name) => [name, STRING]));

/** The types that can be the resource of a call of this tool. */
export function resourceTypesOf({ spec: { objects, finds } }: Tool): string[] {
  const named = Object.values(objects);
  const canNameNone = named.every(({ optional }) => optional);
  return [
    ...new Set([
      ...named.map(({ type }) => type),
      ...(finds ? [finds.type] : []),
      ...(canNameNone ? ["Tool"] : []),
    ]),
  ];
}

export function groupsOf({ effect, server }: Tool): string[] {
  return [effect, `${server}.*`];
}

/**
 * What a run may lack, such as its tenant or purpose, is still required here. A policy that reads it when it is
 * missing then fails, and the call is refused, where a guard with `has` could have switched a prohibition off.
 */
export function cedarSchema(spec: ConfigSpec, catalog: Catalog): SchemaJson<string> {
  const userAttributes = [
    ...Object.values(spec.users),
    ...Object.values(spec.identity.users).map(({ claims }) => claims),
  ].flatMap(({ attributes = {} }) => Object.keys(attributes));
  const objects = Object.entries(spec.objects).map(([type, { attributes }]) => {
    const typed = Object.entries(attributes).map(([name, { type: kind, optional }]) => [
      name,
      { ...TYPES[kind], required: !optional },
    ]);
    return [type, { shape: record({ ...Object.fromEntries(typed), id: STRING }) }];
  });
  const tools = [...catalog.tools.values()];
  const actions = tools.map((tool) => [
    tool.id,
    {
      memberOf: groupsOf(tool).map((id) => ({ id })),
      appliesTo: {
        principalTypes: ["User"],
        resourceTypes: resourceTypesOf(tool),
        context: { type: "Context" },
      },
    },
  ]);
  const groups = [
    "read",
    "write",
    "irreversible",
    ...Object.keys(spec.servers).map((server) => `${server}.*`),
  ];
  return {
    "": {
      commonTypes: {
        Context: record({
          ...strings(["agent", "step", "tenant", "purpose", "environment", "view", "risk", "effect"]),
          scope: STRINGS,
          time: { type: "Extension", name: "datetime" },
          hour: LONG,
          weekday: LONG,
        }),
      },
      entityTypes: {
        Role: {},
        User: {
          memberOfTypes: ["Role"],
          shape: record({ ...strings([...userAttributes, "id", "tenant"]), roles: STRINGS }),
        },
        Tool: { shape: record(strings(["id", "server"])) },
        ...Object.fromEntries(objects),
      },
      actions: { ...Object.fromEntries(groups.map((id) => [id, {}])), ...Object.fromEntries(actions) },
    },
  } as SchemaJson<string>;
}
