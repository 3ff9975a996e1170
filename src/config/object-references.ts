import { serverOf } from "../model/grant.ts";
import { own } from "../model/json.ts";
import { LAYERS } from "./policy-schema.ts";
import { type Path, type Report, suggest } from "./problems.ts";
import type { ConfigSpec, ToolSpec } from "./schema.ts";

const RESERVED_TYPES = ["User", "Role", "Tool", "Action"];

export function checkObjects(spec: ConfigSpec, report: Report): void {
  const tools = new Map(
    Object.entries(spec.servers).flatMap(([server, { tools }]) =>
      Object.entries(tools).map(([name, tool]) => [`${server}.${name}`, tool] as const),
    ),
  );
  const needEnvironment = (environment: string | undefined, path: Path): void => {
    if (environment === undefined || spec.environments.includes(environment)) return;
    report(
      [...path, "environment"],
      `"${environment}" is not a known environment.`,
      suggest(environment, spec.environments, "Add it to `environments`."),
    );
  };
  needEnvironment(spec.environment, []);
  for (const name of Object.keys(spec.objects)) checkType(spec, name, tools, report);
  for (const [server, serverSpec] of Object.entries(spec.servers)) {
    needEnvironment(serverSpec.environment, ["servers", server]);
    for (const [name, tool] of Object.entries(serverSpec.tools)) {
      const path = ["servers", server, "tools", name];
      const uses = [
        ...Object.values(tool.objects).map(({ type }) => ["objects", type]),
        ...(tool.finds ? [["finds", tool.finds.type]] : []),
      ] as [string, string][];
      for (const [key, type] of uses.filter(([, used]) => !own(spec.objects, used))) {
        report(
          [...path, key],
          `There is no type of object "${type}".`,
          suggest(type, Object.keys(spec.objects), "Define it under `objects`."),
        );
      }
      for (const key of tool.effect === "read" ? [] : (["finds", "public"] as const)) {
        if (tool[key]) report([...path, key], `\`${key}\` is for read tools.`, "Remove it.");
      }
      if (tool.public && tool.labels.length + serverSpec.labels.length > 0)
        report([...path, "public"], "Labelled data is not public.", "Remove `public`, or the labels.");
    }
  }
  for (const layer of LAYERS) {
    for (const [index, entry] of spec.policies[layer].entries()) {
      if (
        typeof entry === "string" ||
        !entry.last_known_good ||
        [...tools.values()].some((tool) => tool.public)
      )
        continue;
      report(
        ["policies", layer, index, "last_known_good"],
        "A last known good answer counts only for public reads, and there is none.",
        "Mark such tools `public: true`, or remove this.",
      );
    }
  }
}

function checkType(spec: ConfigSpec, name: string, tools: Map<string, ToolSpec>, report: Report): void {
  const path = ["objects", name];
  const { lookup, attributes = {} } = spec.objects[name] ?? {};
  if (RESERVED_TYPES.includes(name))
    report(path, `${name} is a type that policies already have.`, "Choose another name.");
  if (!lookup) {
    if (Object.values(attributes).some(({ field }) => field !== "$id"))
      report(
        path,
        "These attributes need a `lookup`.",
        "Add `lookup: { tool: server.tool, args: { id: $id } }`.",
      );
    return;
  }
  if (tools.get(lookup.tool)?.effect !== "read") {
    const readers = [...tools].flatMap(([id, { effect }]) => (effect === "read" ? id : []));
    report(
      [...path, "lookup", "tool"],
      `"${lookup.tool}" is not a declared read tool.`,
      suggest(lookup.tool, readers, "Declare it with `effect: read`."),
    );
  }
  if (spec.servers[serverOf(lookup.tool)]?.postgres !== undefined)
    report(
      [...path, "lookup", "tool"],
      "A look-up cannot use a postgres server, where the id would be taken for SQL.",
      "Use a tool of another server.",
    );
  if (!Object.values(lookup.args).includes("$id"))
    report(
      [...path, "lookup", "args"],
      "The look-up never gets the object's id.",
      "Give $id to one of its arguments.",
    );
}
