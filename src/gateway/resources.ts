/** Which declared resource or prompt a URI or a name falls under. */

import { unescape as percentDecode } from "node:querystring";
import { fileURLToPath } from "node:url";
import { isUnder } from "../model/conditions.ts";
import { satisfies } from "../model/constraint.ts";
import { asObject, type JsonObject, own } from "../model/json.ts";
import { Refusal } from "../model/refusal.ts";
import { resolveToolPath, type Tool } from "../policy/catalog.ts";
import { now } from "../store/clock.ts";
import type { Capability } from "./capability.ts";
import type { OwnFiles } from "./own-files.ts";

export function matchesName({ name: declared }: Tool, name: string): boolean {
  return declared.endsWith("*") ? name.startsWith(declared.slice(0, -1)) : name === declared;
}

export function isReadable({ scope }: Capability, entry: Tool, argument: string, value: string): boolean {
  const constraint = scope.permits.get(entry.id)?.args?.[argument];
  return matchesName(entry, value) && (!constraint || satisfies(constraint, value, now()));
}

/** The declared entries that `accepts`: the granted ones first, and among those the most specific first. */
export function entriesFor(
  { policy, scope }: Capability,
  kind: Tool["kind"],
  accepts: (entry: Tool) => boolean,
): Tool[] {
  const matching = policy.catalog.others.filter((entry) => entry.kind === kind && accepts(entry));
  const granted = matching.filter(({ id }) => scope.permits.has(id));
  return granted.length > 0 ? granted : matching;
}

/** Prompts keep their own names only where no other server's could collide with them. */
export function promptPrefix({ policy }: Capability, server: string): string {
  const unprefixed = Object.entries(policy.config.spec.servers).filter(
    ([, { prefix, prompts }]) => !prefix && prompts.length > 0,
  );
  return unprefixed.length === 1 && unprefixed[0]?.[0] === server ? "" : `${server}__`;
}

export function findPrompt(capability: Capability, listedName: string): { entry?: Tool; name: string } {
  const nameAt = ({ server }: Tool): string => listedName.slice(promptPrefix(capability, server).length);
  const entries = entriesFor(
    capability,
    "prompt",
    (entry) =>
      listedName.startsWith(promptPrefix(capability, entry.server)) && matchesName(entry, nameAt(entry)),
  );
  const entry = entries.find(({ server }) => promptPrefix(capability, server) !== "") ?? entries[0];
  return { entry, name: entry ? nameAt(entry) : listedName };
}

/** A URI must not climb out of its prefix, by dot segments or, for a file, by a link. */
export function checkUri(entry: Tool, uri: string, ownFiles: OwnFiles): void {
  const refuse = (why: string, reason: string): Refusal =>
    new Refusal("argument_not_allowed", `the URI ${why}.`, { reason, argument: "uri" });
  const decoded = percentDecode(percentDecode(uri));
  if (uri !== entry.name && /(?:^|[/\\:])\.\.\s*(?:[/\\;?#]|$)|\p{Cc}|^\s/u.test(decoded))
    throw refuse("must have no dot segments", "dot_segments");
  if (!/^file:/i.test(uri) || entry.base === undefined) return;
  let path: string;
  let folder: string | undefined;
  try {
    path = resolveToolPath(entry, fileURLToPath(uri));
    const prefix = /^(file:\/\/.*\/)[^/]*\*$/i.exec(entry.name)?.[1];
    folder = prefix && resolveToolPath(entry, fileURLToPath(prefix));
  } catch {
    throw refuse("is not a usable file URI", "unresolvable_path");
  }
  if (ownFiles.forbids(path, false)) throw refuse("leads to a file that Remit protects", "protected_path");
  if (folder && !isUnder(folder, path)) throw refuse(`must stay under ${entry.name}`, "link_escapes");
}

/** A server completes a path by listing where it leads, so the template is checked with the values so far in it. */
export function checkCompletion(
  entry: Tool,
  { ref, argument, context }: JsonObject,
  ownFiles: OwnFiles,
): void {
  const { name, value } = asObject(argument);
  const values: JsonObject = { ...asObject(asObject(context).arguments), [String(name)]: value };
  const uri = String(asObject(ref).uri).replace(/\{([^{}]*)\}/g, (_, expression: string) =>
    expression
      .replace(/^[+#./;?&]/, "")
      .split(",")
      .map((variable) => own(values, variable.replace(/\*$|:\d+$/, "")) ?? "")
      .join("/"),
  );
  checkUri(entry, uri, ownFiles);
}
