/** Finds out about the objects that a call names, through each type's own read tool. */
import { LRUCache } from "lru-cache";
import type { AttributeSpec, ObjectTypeSpec } from "../../config/policy-schema.ts";
import { isWithinName, leavesAt, presentAt } from "../../model/dotted.ts";
import { ExactNumber, isObject, type Json, type JsonObject, readNumber } from "../../model/json.ts";
import type { Attributes, KnownObject } from "../../model/objects.ts";
import { Refusal } from "../../model/refusal.ts";
import { shorten } from "../../model/text.ts";
import type { Tool } from "../../policy/catalog.ts";
import { dataOf } from "../filter.ts";
import type { Passage } from "./stage.ts";

const DEFAULT_CACHE_MS = 10_000;

export interface Naming {
  type: string;
  id: string;
}

/** The model is told no more than this, so that it cannot learn which objects exist or whose they are. */
export function deniedOn({ type, id }: Naming, reason: string, rule?: string, message?: string): Refusal {
  return new Refusal(
    "policy_denied",
    `policy does not allow this call on the ${type} ${JSON.stringify(shorten(id, 100))}.${message ? ` ${message}` : ""}`,
    { reason, rule },
  );
}

/** An id that a server could read as a pattern, or trim into another id, is none. */
export function idIn(value: Json | undefined): string | undefined {
  const isWhole = Number.isSafeInteger(value) || (value instanceof ExactNumber && /^\d+$/.test(value.text));
  if (isWhole) return String(value);
  return typeof value === "string" && value.length <= 512 && /^$|^\s|\s$|[*?%\p{C}]/u.test(value) === false
    ? value
    : undefined;
}

export function objectsNamed({ spec }: Tool, args: JsonObject, most: number): Naming[] {
  const named = new Map<string, Naming>();
  for (const argument in spec.objects) {
    const { type, optional } = spec.objects[argument] as { type: string; optional: boolean };
    for (const value of leavesAt(args, argument)) {
      if (value === undefined && optional) continue;
      const id = idIn(value);
      if (id === undefined)
        throw new Refusal(
          "argument_not_allowed",
          `${argument} must be the id of one ${type}, with no wildcard.`,
          { argument, reason: "not_an_id" },
        );
      if (named.set(`${type} ${id}`, { type, id }).size > most)
        throw new Refusal(
          "invalid_arguments",
          `a call names at most ${most} objects (limits.objects_per_call).`,
        );
    }
  }
  return [...named.values()];
}

/** The name of an attribute that `data` lacks, or else the attributes. */
export function attributesIn({ attributes }: ObjectTypeSpec, id: string, data: Json): Attributes | string {
  const found: Attributes = {};
  for (const [name, attribute] of Object.entries(attributes)) {
    const values = attribute.field === "$id" ? [id] : presentAt(data, attribute.field);
    const isEmptyList = attribute.type === "strings" && leadsToEmptyList(data, attribute.field);
    if (values.length === 0 && !isEmptyList) {
      if (attribute.optional) continue;
      return name;
    }
    const value = typed(attribute, values);
    if (value === undefined) return name;
    found[name] = value;
  }
  return found;
}

/** A list that is missing must not pass for an empty one, which no `forbid` would match. */
function leadsToEmptyList(data: Json, field: string): boolean {
  if (!isObject(data)) return false;
  return Object.entries(data).some(([key, member = null]) => {
    if (!isWithinName(field, key)) return false;
    return Array.isArray(member)
      ? member.length === 0
      : leadsToEmptyList(member, field.slice(key.length + 1));
  });
}

function typed({ type }: AttributeSpec, values: Json[]): Attributes[string] | undefined {
  const texts = values.map((value) =>
    typeof value === "string" && value !== "" ? value : typeof value === "string" ? undefined : idIn(value),
  );
  if (type === "strings") return texts.every((text) => text !== undefined) ? texts : undefined;
  const [value, ...others] = values;
  if (others.length > 0 || isObject(value)) return undefined;
  if (type === "string") return texts[0];
  return (type === "boolean" ? typeof value === "boolean" : Number.isSafeInteger(value))
    ? (value as boolean | number)
    : undefined;
}

export class LookUps {
  readonly #recent = new LRUCache<string, Promise<KnownObject>>({ max: 50_000, ttl: DEFAULT_CACHE_MS });

  /** Throws a refusal if the object cannot be known. `fresh` never relies on an earlier look-up. */
  find(passage: Passage, naming: Naming, fresh: boolean): Promise<KnownObject> {
    const { grant, policy } = passage.capability;
    const spec = policy.config.spec.objects[naming.type] as ObjectTypeSpec;
    // A server may tell each user something else.
    const key = JSON.stringify([naming.type, naming.id, grant.user, grant.tenant]);
    const recent = fresh ? undefined : this.#recent.get(key);
    if (recent) return recent.catch(() => this.#fetch(passage, naming, spec));
    const finding = this.#fetch(passage, naming, spec);
    // After a write, what was known of the object may no longer hold.
    if (fresh) this.#recent.delete(key);
    else {
      this.#recent.set(key, finding, { ttl: spec.cache });
      finding.catch(() => this.#recent.delete(key));
    }
    return finding;
  }

  async #fetch(passage: Passage, naming: Naming, spec: ObjectTypeSpec): Promise<KnownObject> {
    const { grant, policy } = passage.capability;
    const { lookup } = spec;
    const rule = policy.config.sourceOf(["objects", naming.type]);
    let data: Json | undefined = null;
    if (lookup) {
      const tool = policy.catalog.tools.get(lookup.tool) as Tool;
      const args = Object.entries(lookup.args).map(([name, value]) => {
        const takesText = tool.shape?.at(name)?.types?.has("string") ?? true;
        return [
          name,
          value === "$id"
            ? takesText || !/^-?\d+$/.test(naming.id)
              ? naming.id
              : readNumber(naming.id)
            : value === "$user.id"
              ? grant.user
              : value,
        ];
      });
      const reply = await passage.ask(tool, Object.fromEntries(args));
      data = reply instanceof Refusal ? undefined : dataOf(reply, policy.limits.json_depth);
      if (data === undefined)
        throw deniedOn(
          naming,
          `the look-up failed${reply instanceof Refusal ? `: ${reply.code}` : ""}`,
          rule,
        );
    }
    const attributes = attributesIn(spec, naming.id, data);
    if (typeof attributes === "string") throw deniedOn(naming, `its ${attributes} is missing`, rule);
    return { ...naming, attributes };
  }
}
