import { permitsStanding, type StandingTerms } from "../../model/approval.ts";
import type { Constraint } from "../../model/constraint.ts";
import {
  canonicalJson,
  isObject,
  type Json,
  type JsonObject,
  listOf,
  own,
  type Scalar,
} from "../../model/json.ts";
import type { Plan } from "../../model/plan.ts";
import { RequestError } from "../../model/request-error.ts";
import type { Permit } from "../../model/scope.ts";
import { describeDuration } from "../../model/time.ts";

/** What a standing approval on these terms allows. Throws if the rules forbid it, or it could not be honoured exactly. */
export function standingPermit({ content, rules }: Plan, terms: StandingTerms): Permit {
  const refuse = (why: string): RequestError => new RequestError("scope_not_allowed", why);
  const strict = rules.find((rule) => !permitsStanding(rule, terms));
  if (strict?.standing) {
    throw refuse(
      `A standing approval here covers at most ${strict.standing.calls} calls and ${describeDuration(strict.standing.ttl_ms)}.`,
    );
  }
  if (strict) throw refuse(`The rule for ${content.tool} permits no standing approval.`);
  if (content.selection)
    throw refuse("A filter may select other objects next time, so each such call needs its own approval.");

  const permit: Permit = { tool: content.tool, ttl_ms: terms.ttl_ms, calls: terms.calls };
  if (terms.any.includes("*")) return permit;
  const fixed = Object.entries(content.arguments).filter(([name]) => !terms.any.includes(name));
  const args = fixed.map(([name, value = null]): [string, Constraint] => {
    const values = listOf(value);
    if (values.length === 0 || !values.every(isScalar)) {
      throw refuse(
        `${name} is not a plain value, so it cannot be held fixed. Let it vary, or approve this call alone.`,
      );
    }
    return [name, { conditions: [{ kind: "one_of", bound: values }] }];
  });
  return {
    ...permit,
    args: Object.fromEntries(args),
    only: { "": [...fixed.map(([name]) => name), ...terms.any] },
  };
}

/** The permit tests a list element by element, which would let it be cut short or reordered. */
export function keepsFixedArguments({ content }: Plan, { any }: StandingTerms, args: JsonObject): boolean {
  return (
    any.includes("*") ||
    Object.entries(content.arguments).every(
      ([name, value]) =>
        any.includes(name) || canonicalJson(value) === canonicalJson(own(args, name) ?? null),
    )
  );
}

function isScalar(value: Json): value is Scalar {
  return value !== null && !Array.isArray(value) && !isObject(value);
}
