/** Made-up results, with the fields that the configuration says a look-up, a listing or a preview has. */
import type { ObjectTypeSpec } from "../../config/policy-schema.ts";
import { presentAt } from "../../model/dotted.ts";
import type { Actor } from "../../model/grant.ts";
import { asObject, type Json, type JsonObject, own } from "../../model/json.ts";
import type { Attributes } from "../../model/objects.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Received } from "./recorder.ts";
import { valuesAt } from "./schema-values.ts";

export const WITHHELD = "drill-withheld-value";

export interface Sample {
  tool: Tool;
  args: JsonObject;
  /** What its preview says that it costs. */
  price?: number;
}

/** The id of the object that listings show. Where an attribute is the id, as an owner's may be, it is the user's. */
export function idFor({ config }: Policy, type: string, { user }: Actor): string {
  const attributes = Object.values(own(config.spec.objects, type)?.attributes ?? {});
  return attributes.some(({ field }) => field === "$id") ? user : "1";
}

/** A guess at an object of the owner's: every text is their name. */
export function attributesOf({ config }: Policy, spec: ObjectTypeSpec, id: string, owner: Actor): Attributes {
  const fixed: Record<string, string | undefined> = {
    id,
    tenant: owner.tenant ?? "drill",
    environment: config.spec.environment ?? config.spec.environments[0],
  };
  const byType = { string: owner.user, strings: [owner.user], integer: 1, boolean: false };
  return Object.fromEntries(
    Object.entries(spec.attributes).map(([name, { field, type }]) => [
      name,
      field === "$id" ? id : (own(fixed, name) ?? byType[type]),
    ]),
  );
}

/** `cause` is the drill's own call, for which `call` may be a preview or a look-up. */
export function resultFor(policy: Policy, call: Received, cause: Sample, owner: Actor): Json {
  const result: JsonObject = { drill_withheld: WITHHELD };
  const describe = (into: JsonObject, spec: ObjectTypeSpec, id: string): JsonObject => {
    const attributes = attributesOf(policy, spec, id, owner);
    for (const [name, { field }] of Object.entries(spec.attributes))
      if (field !== "$id") put(into, field, attributes[name]);
    return into;
  };
  for (const spec of Object.values(policy.config.spec.objects)) {
    if (spec.lookup?.tool !== call.tool.id) continue;
    const [idArgument = ""] = Object.entries(spec.lookup.args).find(([, value]) => value === "$id") ?? [];
    describe(result, spec, String(call.args[idArgument]));
  }

  const { preview } = cause.tool.spec;
  if (preview && policy.catalog.previewerOf(cause.tool) === call.tool) {
    const sentAs = (name: string | undefined): Json | undefined =>
      name === undefined ? "1" : (presentAt(cause.args, name)[0] ?? valuesAt(cause.tool, name)[0]);
    for (const field of preview.fields ?? []) put(result, field, "drill");
    put(result, preview.ids, sentAs(preview.send.ids));
    put(result, preview.versions, sentAs(preview.send.versions));
    for (const spend of cause.tool.spend) put(result, spend.preview, cause.price ?? 1);
  }

  const { finds } = call.tool.spec;
  if (!finds) return result;
  const id = idFor(policy, finds.type, owner);
  const item = describe(finds.in ? {} : result, policy.config.spec.objects[finds.type] as ObjectTypeSpec, id);
  put(item, finds.id, id);
  const listed = finds.id ? item : id;
  put(result, finds.in, [listed]);
  return finds.in || finds.id ? result : [listed];
}

function put(into: JsonObject, field: string | undefined, value: Json | undefined): void {
  if (field === undefined) return;
  const [key = "", rest] = field.split(/\.(.*)/s);
  if (rest === undefined) into[key] = value;
  else {
    const inner = { ...asObject(own(into, key)) };
    put(inner, rest, value);
    into[key] = inner;
  }
}
