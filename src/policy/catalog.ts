/** The declared tools: what the file says about each, joined to its pinned definition. */

import { posix } from "node:path";
import type { Launch } from "../config/launch.ts";
import type { Config } from "../config/load.ts";
import type { Pins } from "../config/lock.ts";
import { type OfferingKind, offeringsOf } from "../config/offerings.ts";
import { ownDefinitions } from "../config/own-tools.ts";
import { realPath } from "../config/real-path.ts";
import type { Effect, SpendSpec, ToolSpec } from "../config/schema.ts";
import { toolSchema } from "../config/schema.ts";
import { matchTools } from "../config/tool-patterns.ts";
import { type Endpoint, endpointOf, isLoopback } from "../model/hosts.ts";
import { asObject, type JsonObject, listOf, own } from "../model/json.ts";
import { Shape } from "../model/shape.ts";
import { listedNames } from "./names.ts";

export interface Tool {
  /** `server.tool` */
  id: string;
  kind: OfferingKind;
  server: string;
  /** The server's own name for it. */
  name: string;
  listedName: string;
  effect: Effect;
  spec: ToolSpec;
  spend: SpendSpec[];
  /** Whether a call needs its preview even when nobody has to approve it. */
  needsPreview: boolean;
  /** Whether it names or finds objects. */
  hasObjects: boolean;
  /** The summary of the one type of object that it returns. */
  summary?: string[];
  /** The arguments that checks look at whatever the rule: those that set its cost, or say which resource it is. */
  metered: string[];
  /** Declared in `paths`, or held `under` a folder by any rule. */
  paths: Set<string>;
  /** What relative paths start from. Absent where the server's files are on another machine. */
  base?: string;
  /** Where a remote server is. */
  endpoint?: Endpoint;
  /** Absent until the tool is pinned. */
  definition?: JsonObject;
  shape?: Shape;
}

export const PLAIN_READ: ToolSpec = toolSchema.parse({ effect: "read" });

/** What rules can constrain where there is no tool schema. */
const ARGUMENTS: Record<Exclude<OfferingKind, "tool">, JsonObject> = {
  resource: { type: "object", properties: { uri: { type: "string" } }, required: ["uri"] },
  prompt: {
    type: "object",
    properties: {
      name: { type: "string" },
      arguments: { type: "object", additionalProperties: { type: "string" } },
    },
    required: ["name"],
  },
  ask: { type: "object", additionalProperties: true },
};

type Placement = Pick<Tool, "id" | "kind" | "server" | "name" | "listedName" | "base" | "endpoint">;

export function describeTool(placement: Placement, spec: ToolSpec, definition: JsonObject | undefined): Tool {
  const { id, kind, server, name, listedName, base, endpoint } = placement;
  const spend = listOf(spec.spend ?? []);
  return {
    id,
    kind,
    server,
    name,
    listedName,
    base,
    endpoint,
    effect: spec.effect,
    spec,
    spend,
    hasObjects: spec.finds !== undefined || Object.keys(spec.objects).length > 0,
    needsPreview:
      spec.filter.length > 0 ||
      Object.keys(spec.preview?.send ?? {}).length > 0 ||
      spend.some(({ preview }) => preview),
    metered: [
      ...spec.urls,
      ...spec.recipients,
      ...spend.flatMap(spendArguments),
      ...(kind === "resource" ? ["uri"] : kind === "prompt" ? ["name"] : []),
    ],
    paths: new Set(spec.paths),
    definition,
    shape: definition && new Shape(asObject(definition.inputSchema)),
  };
}

export class Catalog {
  readonly tools = new Map<string, Tool>();
  readonly ids: ReadonlySet<string>;
  readonly byListedName = new Map<string, Tool>();

  /** Resources, prompts and asks, the most specific first. */
  readonly others: Tool[];

  constructor(config: Config, launches: ReadonlyMap<string, Launch>, pins: Pins) {
    const declared = Object.entries(config.spec.servers).flatMap(([server, spec]) => {
      const folder = config.folderOf(["servers", server]);
      const site = siteOf(launches.get(server), spec.base && realPath(spec.base, folder), folder);
      const definitions = ownDefinitions(spec);
      return offeringsOf(spec).map(({ kind, key, name }) => ({
        id: `${server}.${key}`,
        kind,
        server,
        name,
        prefix: spec.prefix,
        site,
        tools: spec.tools,
        definitions,
      }));
    });
    const names = listedNames(
      declared.filter(({ kind }) => kind === "tool"),
      config.spec.limits.tool_name_length,
    );
    for (const { id, kind, server, name, site, tools, definitions } of declared) {
      const tool =
        kind === "tool"
          ? describeTool(
              { id, kind, server, name, listedName: names.get(id) as string, ...site },
              tools[name] as ToolSpec,
              definitions ? definitions.get(name) : pins.get(id),
            )
          : describeTool(
              {
                id,
                kind,
                server,
                name,
                listedName: id,
                ...site,
                ...(kind === "ask" && { endpoint: undefined }),
              },
              PLAIN_READ,
              { inputSchema: ARGUMENTS[kind] },
            );
      const [type = "", other] = tool.spec.finds
        ? [tool.spec.finds.type]
        : new Set(Object.values(tool.spec.objects).map((named) => named.type));
      if (!other) tool.summary = own(config.spec.objects, type)?.summary;
      this.tools.set(id, tool);
      if (kind === "tool") this.byListedName.set(tool.listedName, tool);
    }
    this.ids = new Set(this.tools.keys());
    const isPrefix = ({ name }: Tool): number => Number(name.endsWith("*"));
    this.others = [...this.tools.values()]
      .filter(({ kind }) => kind !== "tool")
      .sort((a, b) => isPrefix(a) - isPrefix(b) || b.name.length - a.name.length);
    this.#learnPathsFromRules(config);
  }

  /** The tool that answers for `tool`'s preview: a read tool beside it, or itself in a dry run. */
  previewerOf(tool: Tool): Tool {
    const name = tool.spec.preview?.tool;
    return name === undefined ? tool : (this.tools.get(`${tool.server}.${name}`) as Tool);
  }

  /** By its listed name or, as a program writes it, by its id. */
  named(name: string): Tool | undefined {
    const tool = this.byListedName.get(name) ?? this.tools.get(name);
    return tool?.kind === "tool" ? tool : undefined;
  }

  matching(pattern: string): Tool[] {
    return matchTools(pattern, this.ids).map((id) => this.tools.get(id) as Tool);
  }

  #learnPathsFromRules(config: Config): void {
    const steps = Object.values(config.spec.agents).flatMap((agent) => Object.values(agent.steps));
    for (const [pattern, { args = {} }] of steps.flatMap((step) => Object.entries(step.allow))) {
      for (const [name, constraint] of Object.entries(args)) {
        if (typeof constraint !== "object" || !("under" in constraint)) continue;
        for (const tool of this.matching(pattern)) tool.paths.add(name);
      }
    }
  }
}

export function spendArguments({ arg, currency_arg }: SpendSpec): string[] {
  return [arg, currency_arg].filter((name) => name !== undefined);
}

function siteOf(
  launch: Launch | undefined,
  base: string | undefined,
  folder: string,
): Pick<Tool, "base" | "endpoint"> {
  if (launch?.target.kind === "postgres" || launch?.target.kind === "fetch") return {};
  if (launch?.target.kind !== "url") return { base: base ?? launch?.target.cwd ?? folder };
  const endpoint = endpointOf(launch.target.url.origin);
  if (launch.target.web) return { endpoint };
  return { endpoint, base: base ?? (endpoint && isLoopback(endpoint.host) ? folder : undefined) };
}

/** The path as the tool's server will understand it. Throws, with the cause, if that cannot be known. */
export function resolveToolPath(tool: Tool, path: string, from = tool.base): string {
  if (path === "") throw new Error("it is empty");
  if (tool.base !== undefined) return realPath(path, from ?? tool.base);
  if (!path.startsWith("/") || /[\\\p{Cc}]/u.test(path))
    throw new Error("a path on a remote server must start with /");
  return posix.normalize(path);
}
