/** A tool's preview: what to ask, and what the answer says that the call would do. */
import { callArgumentIn } from "../config/plan-references.ts";
import type { PreviewSpec } from "../config/schema.ts";
import { leavesAt, presentAt } from "../model/dotted.ts";
import {
  asArray,
  asObject,
  canonicalJson,
  isNumeric,
  type Json,
  type JsonObject,
  own,
  type Scalar,
} from "../model/json.ts";
import type { Substance } from "../model/plan.ts";
import { Refusal } from "../model/refusal.ts";
import { shorten } from "../model/text.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Reply } from "../upstreams/caller.ts";
import { pickFields } from "./fields.ts";
import { parseOrNothing } from "./filter.ts";
import type { Checked } from "./ticket.ts";

export interface Previewed extends Pick<Substance, "objects" | "attributes" | "expected" | "selection"> {
  /** With the previewed ids and versions in them, where the tool takes those. */
  args: JsonObject;
  data: Json;
}

/** The preview worked, and the objects are not those that the call is meant for. */
export class OtherObjects extends Refusal {
  constructor(tool: Tool, what: string, reason: string) {
    super("invalid_arguments", `the preview of ${tool.listedName} ${what}.`, { reason });
  }
}

export function previewArguments(
  { args: mapping, dry_run }: PreviewSpec,
  previewer: Tool,
  args: JsonObject,
): JsonObject {
  if (dry_run) return { ...args, ...dry_run };
  if (!mapping)
    return Object.fromEntries(Object.entries(args).filter(([name]) => previewer.shape?.names.includes(name)));
  const entries = Object.entries(mapping).map(([name, written]) => {
    const source = callArgumentIn(written);
    return [
      name,
      source === undefined
        ? written
        : source.split(".").reduce<Json | undefined>((value, key) => own(asObject(value), key), args),
    ];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function readPreview(
  { tool, permit, args, sieve }: Checked,
  spec: PreviewSpec,
  { result, error }: Reply,
  maxDepth: number,
): Previewed {
  const text = asObject(asArray(result?.content)[0]).text;
  if (!result || result.isError === true) {
    // The tool's own words help the model, but could quote a field that the step withholds.
    throw unusable(
      tool,
      permit.fields || sieve ? "failed" : `failed: ${shorten(String(text ?? error?.message), 500)}`,
    );
  }
  const data = result.structuredContent ?? parseOrNothing(text, maxDepth);
  if (data === undefined) throw unusable(tool, "gave neither structured content nor JSON");
  const objects = spec.ids === undefined ? undefined : objectsIn(tool, data, spec.ids, spec.versions);
  const expected = spec.fields && pickFields(data, spec.fields);
  if (spec.fields && (expected === undefined || canonicalJson(expected) === "{}"))
    throw unusable(tool, `has none of ${spec.fields.join(", ")}`);

  const { filter } = tool.spec;
  const selection = filter.length > 0 ? asObject(pickFields(args, filter)) : undefined;
  // Once ids stand for the filter, a tool that got both might act on either.
  const isReplaced = (name: string): boolean =>
    spec.send.ids !== undefined && filter.includes(name) && !tool.shape?.required.includes(name);
  const sent = Object.fromEntries(Object.entries(args).filter(([name]) => !isReplaced(name)));
  for (const [name, part] of [
    [spec.send.ids, "id"],
    [spec.send.versions, "version"],
  ] as const) {
    if (name === undefined) continue;
    const values = objects?.map((object) => object[part] as Scalar) ?? [];
    // What the caller named may be narrowed, and never added to or replaced.
    const named = new Set(presentAt(args, name).map(String));
    if (named.size > 0 && !values.every((value) => named.has(String(value))))
      throw new OtherObjects(tool, `finds ${part}s that are not in ${name}`, "other_objects");
    sent[name] = values.length === 1 && !tool.shape?.at(name)?.types?.has("array") ? values[0] : values;
  }
  return { args: sent, data, objects, expected, selection };
}

function objectsIn(
  tool: Tool,
  data: Json,
  idField: string,
  versionField: string | undefined,
): Substance["objects"] {
  // To many tools an empty list of ids means all of them.
  if (presentAt(data, idField).length === 0)
    throw new OtherObjects(tool, "finds no object that this call would act on", "no_objects");
  const scalarsAt = (field: string): Scalar[] =>
    leavesAt(data, field).map((value) => {
      if (typeof value !== "string" && !isNumeric(value)) throw unusable(tool, `has no usable ${field}`);
      return value;
    });
  const ids = scalarsAt(idField);
  const versions = versionField === undefined ? undefined : scalarsAt(versionField);
  if (versions && versions.length !== ids.length)
    throw unusable(tool, "does not give one version for each id");
  // The order in which a server lists them is no change.
  return ids
    .map((id, index) => ({ id, version: versions?.[index] }))
    .sort((a, b) => (String(a.id) < String(b.id) ? -1 : 1));
}

function unusable(tool: Tool, what: string): Refusal {
  return new Refusal("upstream_unavailable", `the preview of ${tool.listedName} ${what}.`, {
    reason: "preview_failed",
  });
}
