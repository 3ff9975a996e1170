import { mapAt } from "../model/dotted.ts";
import type { JsonObject } from "../model/json.ts";
import { Refusal } from "../model/refusal.ts";
import type { Permit } from "../model/scope.ts";
import { messageOf } from "../model/text.ts";
import { resolveToolPath, type Tool } from "../policy/catalog.ts";
import type { OwnFiles } from "./own-files.ts";

/** The arguments with each path resolved. That is what gets checked, and what gets sent. */
export function resolvePaths(tool: Tool, permit: Permit, args: JsonObject, ownFiles: OwnFiles): JsonObject {
  let resolved = args;
  for (const name of pathArguments(tool, permit)) {
    const refuse = (why: string, reason: string): Refusal =>
      new Refusal("argument_not_allowed", `${name} ${why}.`, { reason, argument: name });
    resolved = mapAt(resolved, name, (value) => {
      if (value === undefined) return undefined;
      let path: string;
      try {
        if (typeof value !== "string") throw new Error("it is not text");
        path = resolveToolPath(tool, value);
      } catch (error) {
        // The system's own message would name what lies behind a link.
        const cause = (error as NodeJS.ErrnoException).code ?? messageOf(error);
        throw refuse(`is not a usable path: ${cause}`, "unresolvable_path");
      }
      if (tool.base !== undefined && ownFiles.forbids(path, tool.effect !== "read")) {
        throw refuse("leads to a file that Remit protects, or to a folder that holds one", "protected_path");
      }
      return path;
    }) as JsonObject;
  }
  return resolved;
}

export function pathArguments(tool: Tool, { args }: Permit): Set<string> {
  let names = tool.paths;
  for (const name in args) {
    if (!names.has(name) && args[name]?.conditions.some(({ kind }) => kind === "under"))
      names = new Set([...names, name]);
  }
  return names;
}
