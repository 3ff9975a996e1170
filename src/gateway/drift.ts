import { sameDefinition } from "../config/lock.ts";
import type { JsonObject } from "../model/json.ts";
import { Refusal } from "../model/refusal.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Definitions } from "../upstreams/upstream.ts";

const comparisons = new WeakMap<JsonObject, { pinned: JsonObject; same: boolean }>();

/** Whether the server offers the tool as it was pinned. One that has not been asked yet is presumed to. */
export function isAsPinned(
  { kind, name, definition: pinned }: Tool,
  offered: Definitions | undefined,
): boolean {
  if (!pinned || !offered || kind !== "tool") return pinned !== undefined;
  const live = offered.get(name);
  if (!live) return false;
  let comparison = comparisons.get(live);
  if (comparison?.pinned !== pinned) {
    comparison = { pinned, same: sameDefinition(pinned, live) };
    comparisons.set(live, comparison);
  }
  return comparison.same;
}

export function checkPin(tool: Tool, offered?: Definitions): void {
  if (isAsPinned(tool, offered)) return;
  const [reason, cause] = tool.definition
    ? ["changed", "has changed since it was pinned"]
    : ["unpinned", "has not been pinned"];
  throw new Refusal(
    "tool_changed",
    `${tool.listedName} ${cause}. A person must review it with \`remit pin\`.`,
    { reason },
  );
}
