/** What a grant shows. Hiding is a courtesy to the model; the pipeline checks each call by itself. */
import { listedValues } from "../model/constraint.ts";
import type { SealedScope } from "../model/grant.ts";
import { asObject, type JsonObject } from "../model/json.ts";
import { type JournalRecord, toolsetId } from "../model/records.ts";
import { isCurrent, type Permit } from "../model/scope.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Policy } from "../policy/policy.ts";
import type { Upstreams } from "../upstreams/upstreams.ts";
import type { Capability, View } from "./capability.ts";
import { isAsPinned } from "./drift.ts";
import { pickSchema } from "./fields.ts";
import { narrowSchema } from "./narrow-schema.ts";

const PREVIEW_NOTE = "In this step the tool changes nothing: it returns the plan of what it would do.";

interface Visible {
  tool: Tool;
  permit: Permit;
}

function visibleTools(capability: Capability, upstreams: Upstreams, nowMs: number): Visible[] {
  return capability.usablePermits(nowMs).flatMap((permit) => {
    const tool = capability.policy.catalog.tools.get(permit.tool);
    return tool &&
      isAsPinned(tool, upstreams.get(tool.server, tool.effect).lastSeen) &&
      isCallable(permit, nowMs)
      ? [{ tool, permit }]
      : [];
  });
}

/** False where no call could pass, as when an argument is bound to an empty list. */
function isCallable({ calls, args = {} }: Permit, nowMs: number): boolean {
  return (
    calls !== 0 &&
    Object.values(args).every(
      (constraint) => constraint.optional || listedValues(constraint, nowMs)?.length !== 0,
    )
  );
}

export function listTools(capability: Capability, upstreams: Upstreams, nowMs: number): JsonObject[] {
  return visibleTools(capability, upstreams, nowMs)
    .filter(({ tool }) => tool.kind === "tool")
    .map(({ tool, permit }) => {
      const { inputSchema, description, outputSchema } = asObject(tool.definition);
      return {
        ...tool.definition,
        name: tool.listedName,
        inputSchema: narrowSchema(asObject(inputSchema), permit, nowMs),
        outputSchema:
          outputSchema && permit.fields ? pickSchema(asObject(outputSchema), permit.fields) : outputSchema,
        // A masked field may be one that the schema requires.
        ...(outputSchema && capability.policy.mayMask(tool) && { outputSchema: undefined }),
        ...(permit.preview_only && {
          description: `${PREVIEW_NOTE} ${description ?? ""}`.trim(),
          outputSchema: undefined,
        }),
      };
    });
}

/** Names the tools that are visible now. A list that the journal does not hold yet goes to `record`. */
export function viewOf(
  capability: Capability,
  upstreams: Upstreams,
  nowMs: number,
  record: (record: JournalRecord) => void,
): View {
  const { view: last, grant, scope } = capability;
  if (last && nowMs < last.untilMs && last.generation === upstreams.generation) return last;
  const { id, tools, untilAgeMs } = toolsetOf(capability, upstreams, nowMs);
  if (tools.length !== scope.permits.size && id !== last?.id) {
    record({ kind: "tools", run: grant.run, grant: grant.id, visible: id, tools });
  }
  capability.view = { id, untilMs: grant.issuedAt + untilAgeMs, generation: upstreams.generation };
  return capability.view;
}

interface Toolset {
  id: string;
  tools: string[];
  /** The ages of a grant for which it holds. */
  fromAgeMs: number;
  untilAgeMs: number;
  madeAtMs: number;
  policy: Policy;
  generation: number;
}

/** Briefly, because a constraint can depend on the time. */
const SHARED_MS = 1000;
const recentToolsets = new WeakMap<SealedScope, Toolset[]>();

/** Grants of one scope share this work, which grows with the number of tools. */
function toolsetOf(capability: Capability, upstreams: Upstreams, nowMs: number): Toolset {
  const { grant, scope, policy, standing } = capability;
  const { generation } = upstreams;
  const ageMs = nowMs - grant.issuedAt;
  const isTypical = standing.revokedServers.length === 0;
  const recent = (recentToolsets.get(scope) ?? []).filter(
    (each) => each.policy === policy && each.generation === generation && nowMs - each.madeAtMs < SHARED_MS,
  );
  const shared = isTypical && recent.find((each) => each.fromAgeMs <= ageMs && ageMs < each.untilAgeMs);
  if (shared) return shared;

  const tools = visibleTools(capability, upstreams, nowMs).map(({ tool }) => tool.id);
  const made = {
    id: toolsetId(tools),
    tools,
    fromAgeMs: -Infinity,
    untilAgeMs: Infinity,
    madeAtMs: nowMs,
    policy,
    generation,
  };
  for (const permit of scope.permits.values()) {
    if (isCurrent(permit, ageMs)) made.untilAgeMs = Math.min(made.untilAgeMs, permit.ttl_ms);
    else made.fromAgeMs = Math.max(made.fromAgeMs, permit.ttl_ms);
  }
  if (isTypical) recentToolsets.set(scope, [...recent, made]);
  return made;
}
