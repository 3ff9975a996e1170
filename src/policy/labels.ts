/** Which labels a tool brings into a run, and which it accepts. */
import { allLabels, labelOf, labelsOfServer } from "../config/label-references.ts";
import type { Config } from "../config/load.ts";
import type { Path, Report } from "../config/problems.ts";
import type { ServerSpec, ToolSpec } from "../config/schema.ts";
import { isWithinName } from "../model/dotted.ts";
import type { JsonObject } from "../model/json.ts";
import { findViolation, type Permit } from "../model/scope.ts";
import { BindingError, type Lookup } from "./bind-constraint.ts";
import type { Catalog, Tool } from "./catalog.ts";
import { argumentShape, checkResultField, reporting } from "./check-rules.ts";
import { bindArgument } from "./rule.ts";

export interface ToolFlow {
  /** A label with `fields` is on those fields alone. */
  brings: { label: string; fields?: string[] }[];
  accepts: string[];
  /** Labels that it accepts where the arguments are within the permit. */
  acceptsIf: { label: string; permit: Permit }[];
  sanitises: string[];
}

export function reachesOutside({ spec }: Tool): boolean {
  return spec.open_world || spec.recipients.length > 0 || spec.urls.length > 0;
}

/** A labelled field that the permit withholds brings no label. */
export function labelsBrought(
  { brings }: ToolFlow,
  { fields: shown }: Pick<Permit, "fields">,
  ofCall: string[] = [],
): string[] {
  const isShown = (field: string): boolean =>
    shown?.some((name) => isWithinName(field, name) || isWithinName(name, field)) ?? true;
  const ofTool = brings.flatMap(({ label, fields }) => (!fields || fields.some(isShown) ? label : []));
  return [...ofTool, ...ofCall.filter((label) => !ofTool.includes(label))];
}

export function labelsAccepted({ accepts, acceptsIf }: ToolFlow, args: JsonObject, nowMs: number): string[] {
  if (acceptsIf.length === 0) return accepts;
  return [
    ...accepts,
    ...acceptsIf.flatMap(({ label, permit }) => (findViolation(permit, args, nowMs) ? [] : label)),
  ];
}

const NO_INPUTS: Lookup = (reference) => {
  throw new BindingError(
    `${reference} cannot be used in \`accepts\`, which is the same for every run`,
    "Write the value itself.",
  );
};

/** By tool. Empty where nothing carries a label, so that such a deployment pays nothing. */
export function compileFlows(config: Config, catalog: Catalog, report: Report): Map<string, ToolFlow> {
  const flows = new Map<string, ToolFlow>();
  const labels = [...allLabels(config.spec)];
  if (labels.length === 0) return flows;
  const ownLabels = new Map(
    Object.entries(config.spec.servers).map(([name, server]) => [name, new Set(labelsOfServer(server))]),
  );

  for (const tool of catalog.tools.values()) {
    // Roots come from the client's settings, and hold nothing that the model has read.
    if (tool.kind === "ask" && tool.name === "roots") continue;
    const server = config.spec.servers[tool.server] as ServerSpec;
    const { sanitises } = tool.spec;
    const path = ["servers", tool.server, "tools", tool.name];
    const entries = [...server.accepts, ...tool.spec.accepts];
    // A proposed change goes to another system than the one that the data came from.
    const goesBack = !server.changes || tool.effect === "read";
    const isUnguarded = (label: string): boolean => {
      const guards = config.spec.labels[label]?.guards ?? "all";
      if (guards === "writes") return tool.effect === "read";
      // An HTTP API may be anyone's, so it takes only its own data back.
      return (
        !reachesOutside(tool) &&
        ((guards === "outside" && !tool.spec.request) ||
          Boolean(goesBack && ownLabels.get(tool.server)?.has(label)))
      );
    };
    const brings = [...server.labels, ...tool.spec.labels].map((entry) =>
      typeof entry === "string" ? { label: entry } : entry,
    );
    flows.set(tool.id, {
      brings: brings.filter(({ label }) => !sanitises.includes(label)),
      accepts: labels.filter(
        (label) => entries.includes(label) || sanitises.includes(label) || isUnguarded(label),
      ),
      acceptsIf: entries.flatMap((entry) =>
        conditionOf(config, tool, entry, tool.spec.accepts.includes(entry) ? path : undefined, report),
      ),
      sanitises,
    });
    for (const entry of tool.spec.labels) {
      for (const field of typeof entry === "string" ? [] : entry.fields)
        reporting([...path, "labels"], report, () => checkResultField(tool, field));
    }
  }
  checkServerConditions(config, catalog, report);
  return flows;
}

function hasArguments({ shape }: Tool, names: string[]): boolean {
  return names.every((name) => shape?.at(name));
}

function checkServerConditions(config: Config, catalog: Catalog, report: Report): void {
  for (const [server, { accepts }] of Object.entries(config.spec.servers)) {
    for (const entry of accepts) {
      if (typeof entry === "string") continue;
      const names = Object.keys(entry.args);
      const tools = [...catalog.tools.values()].filter((tool) => tool.server === server);
      // A tool that has no pin yet may have them.
      if (tools.some((tool) => !tool.shape || hasArguments(tool, names))) continue;
      report(
        ["servers", server, "accepts"],
        `No tool of ${server} has the arguments of this condition: ${names.join(", ")}.`,
        "Name arguments that one tool has, with one entry for each such set.",
      );
    }
  }
}

/** A condition written on a server holds for those of its tools that have the arguments. */
function conditionOf(
  config: Config,
  tool: Tool,
  entry: ToolSpec["accepts"][number],
  toolPath: Path | undefined,
  report: Report,
): ToolFlow["acceptsIf"] {
  if (typeof entry === "string") return [];
  const names = Object.keys(entry.args);
  if (!toolPath && !hasArguments(tool, names)) return [];
  const path = [...(toolPath ?? ["servers", tool.server]), "accepts"];
  const args: NonNullable<Permit["args"]> = {};
  reporting(path, report, () => {
    for (const name of names) {
      argumentShape(tool, name);
      args[name] = bindArgument(tool, entry, name, { lookup: NO_INPUTS, folder: config.folderOf(path) });
      // Only a path is resolved before it is checked, and `folder/../elsewhere` begins like the folder.
      if (args[name].conditions.some(({ kind }) => kind === "under") && !tool.paths.has(name))
        throw new BindingError(
          `${name} of ${tool.id} is not declared as a path`,
          "Add it to the tool's `paths`.",
        );
    }
    // Accepting data for one recipient must not let it out to a second, in another argument.
    const open = [...tool.spec.recipients, ...tool.spec.urls];
    if (names.some((name) => open.includes(name))) {
      for (const name of open.filter((other) => !names.includes(other)))
        args[name] = { conditions: [{ kind: "one_of", bound: [] }], optional: true };
    }
  });
  return [{ label: labelOf(entry), permit: { tool: tool.id, ttl_ms: 0, args } }];
}
