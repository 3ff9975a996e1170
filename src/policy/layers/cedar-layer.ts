import type { Context, EntityJson, TypeAndId } from "@cedar-policy/cedar-wasm/nodejs";
import { LRUCache } from "lru-cache";
import type { LayerName } from "../../config/policy-schema.ts";
import { sha256 } from "../../model/ids.ts";
import { HOUR_MS } from "../../model/time.ts";
import type { Tool } from "../catalog.ts";
import { type CedarPolicy, cedar } from "./cedar-files.ts";
import { groupsOf } from "./cedar-schema.ts";
import { contextOf, type Question, strictest, type Verdict } from "./question.ts";

/** The policies that can apply to one tool. Evaluating only these keeps a call's cost apart from the number of tools. */
interface Slice {
  policies: CedarPolicy[];
  /** The engine's name for the parsed slice, once it has one. */
  parsed?: string;
  /** How finely the policies can tell the time: not at all, by the hour, or to the millisecond. */
  tickMs: number;
}

/** The Cedar files of one layer. A call needs a `permit`, no `forbid`, and no policy that fails to evaluate. */
export class CedarLayer {
  readonly #slices = new Map<string, Slice>();
  readonly #verdicts = new LRUCache<string, Verdict>({
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: (_verdict, key) => key.length + 256,
  });

  constructor(
    readonly name: LayerName,
    readonly policies: CedarPolicy[],
    /** Where the layer is named, for a refusal that no policy decided. */
    readonly source: string,
  ) {}

  policiesFor(tool: Tool, type?: string): CedarPolicy[] {
    const { policies } = this.#sliceOf(tool);
    return type === undefined
      ? policies
      : policies.filter(({ json: { resource } }) => resource.op !== "is" || resource.entity_type === type);
  }

  /** Whether what it allows of this type of object depends on the object. */
  bounds(tool: Tool, type: string): boolean {
    const applicable = this.policiesFor(tool, type);
    const looks = ({ json }: CedarPolicy): boolean =>
      json.resource.op === "==" || JSON.stringify(json.conditions).includes('{"Var":"resource"}');
    const permits = applicable.filter(({ json }) => json.effect === "permit");
    return (
      permits.every(looks) || applicable.some((policy) => policy.json.effect === "forbid" && looks(policy))
    );
  }

  decide(question: Question): Verdict {
    const { situation, tool, object, environment, view, nowMs } = question;
    const slice = this.#sliceOf(tool);
    if (slice.tickMs === 1) return this.#evaluate(slice, question);
    const key = `${situation.key} ${Math.floor(nowMs / slice.tickMs)} ${view} ${environment} ${tool.id}\n${JSON.stringify(object)}`;
    let verdict = this.#verdicts.get(key);
    if (!verdict) {
      verdict = this.#evaluate(slice, question);
      this.#verdicts.set(key, verdict);
    }
    return verdict;
  }

  #sliceOf(tool: Tool): Slice {
    let slice = this.#slices.get(tool.id);
    if (slice) return slice;
    const names = [tool.id, ...groupsOf(tool)];
    const policies = this.policies.filter(({ json: { action } }) => {
      const named = (
        "entities" in action ? action.entities : "entity" in action ? [action.entity] : undefined
      ) as TypeAndId[] | undefined;
      return named?.some(({ id }) => names.includes(id)) ?? true;
    });
    // A policy cannot read a fact without spelling its name.
    const words = JSON.stringify(policies.map(({ json }) => json.conditions));
    slice = {
      policies,
      tickMs: words.includes('"time"') ? 1 : /"(?:hour|weekday)"/.test(words) ? HOUR_MS : Infinity,
    };
    this.#slices.set(tool.id, slice);
    return slice;
  }

  #evaluate(slice: Slice, question: Question): Verdict {
    if (!slice.parsed) {
      const staticPolicies = Object.fromEntries(slice.policies.map(({ text }, index) => [index, text]));
      // Named by content, because the engine keeps every set that it is given.
      slice.parsed = sha256(JSON.stringify(staticPolicies));
      cedar().preparsePolicySet(slice.parsed, { staticPolicies });
    }
    const answer = cedar().statefulIsAuthorized({
      ...requestOf(question),
      preparsedPolicySetId: slice.parsed,
    });
    if (answer.type === "failure")
      return { allowed: false, rules: [this.source], note: answer.errors[0]?.message };
    const { decision, diagnostics } = answer.response;
    const policyAt = (id: string): CedarPolicy => slice.policies[Number(id)] as CedarPolicy;
    // Cedar skips a policy that errors, even a `forbid`.
    const [failed] = diagnostics.errors;
    if (failed)
      return { allowed: false, rules: [policyAt(failed.policyId).source], note: failed.error.message };
    const deciding = diagnostics.reason.toSorted((a, b) => Number(a) - Number(b)).map(policyAt);
    const rules = deciding.map(({ source }) => source);
    if (decision === "allow")
      return { allowed: true, rules, obligations: strictest(deciding.map(({ obligations }) => obligations)) };
    return rules.length > 0
      ? { allowed: false, rules, message: deciding.find(({ message }) => message)?.message }
      : { allowed: false, rules: [this.source], note: "no policy permits it" };
  }
}

function requestOf(question: Question): {
  principal: TypeAndId;
  action: TypeAndId;
  resource: TypeAndId;
  context: Context;
  entities: EntityJson[];
} {
  const { situation, tool, object } = question;
  const { user, tenant, roles, attributes } = situation;
  const stated = (facts: object): Context =>
    Object.fromEntries(Object.entries(facts).filter(([, value]) => value !== undefined));
  const principal = { type: "User", id: user };
  const action = { type: "Action", id: tool.id };
  const resource = object ? { type: object.type, id: object.id } : { type: "Tool", id: tool.id };
  const context = contextOf(question);
  return {
    principal,
    action,
    resource,
    context: stated({ ...context, time: { __extn: { fn: "datetime", arg: context.time } } }),
    entities: [
      {
        uid: principal,
        attrs: stated({ ...attributes, id: user, tenant, roles }),
        parents: roles.map((id) => ({ type: "Role", id })),
      },
      { uid: action, attrs: {}, parents: groupsOf(tool).map((id) => ({ type: "Action", id })) },
      {
        uid: resource,
        attrs: { ...(object?.attributes ?? { server: tool.server }), id: resource.id },
        parents: [],
      },
    ],
  };
}
