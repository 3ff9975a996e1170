/** A request for less than a scope permits. What it leaves unsaid is inherited; what it says must fit. */
import type { AllowSpec } from "../config/rule-schema.ts";
import type { Constraint } from "../model/constraint.ts";
import { own } from "../model/json.ts";
import { RequestError } from "../model/request-error.ts";
import { findExcess, intersectPermits, type Permit, type Scope, scopeOf } from "../model/scope.ts";
import { shorten } from "../model/text.ts";
import type { Catalog } from "./catalog.ts";
import { type Bindings, type Rule, rulesOf, statedPermit } from "./rule.ts";

export function narrowScope(ceiling: Scope, allow: AllowSpec, catalog: Catalog, bindings: Bindings): Scope {
  for (const pattern of Object.keys(allow)) {
    if (!catalog.matching(pattern).some((tool) => ceiling.has(tool.id))) {
      throw new RequestError(
        "scope_not_allowed",
        `${shorten(pattern, 128)} is not among the tools that can be granted here.`,
      );
    }
  }
  return scopeOf(
    [...rulesOf(allow, catalog).values()].flatMap((rule) => {
      const permit = ceiling.get(rule.tool.id);
      return permit ? [narrowPermit(permit, rule, bindings)] : [];
    }),
  );
}

function narrowPermit(wide: Permit, rule: Rule, bindings: Bindings): Permit {
  const mandatory = Object.entries(wide.args ?? {}).flatMap(([name, { optional }]) =>
    optional ? [] : [name],
  );
  const asked = statedPermit(rule, bindings, mandatory);
  const stray = Object.keys(asked.args ?? {}).find((name) => rule.tool.shape && !rule.tool.shape.at(name));
  if (stray !== undefined)
    throw new RequestError("invalid_request", `${wide.tool} has no argument "${shorten(stray, 64)}".`);

  const excess = findExcess(wide, overlay(wide, asked));
  if (excess)
    throw new RequestError(
      "scope_not_allowed",
      `The request for ${wide.tool} goes beyond what is allowed in ${excess}.`,
    );
  return intersectPermits(wide, asked);
}

/** `wide` with each part that `asked` states put in its place. */
function overlay(wide: Permit, asked: Permit): Permit {
  const stated = Object.entries(asked).filter(([, part]) => part !== undefined && part !== Infinity);
  const args = Object.entries(asked.args ?? {}).map(([name, constraint]) => [
    name,
    overlayConstraint(own(wide.args, name), constraint),
  ]);
  return {
    ...wide,
    ...Object.fromEntries(stated),
    args: { ...wide.args, ...Object.fromEntries(args) },
    only: { ...wide.only, ...asked.only },
    approval: asked.approval?.length === 0 ? [] : wide.approval,
  };
}

function overlayConstraint(wide: Constraint | undefined, asked: Constraint): Constraint {
  // Listed values speak for the whole constraint: each must pass all that the wider one demands.
  const listsValues = asked.conditions.some(({ kind }) => kind === "one_of");
  const inherited = (wide?.conditions ?? []).filter(
    ({ kind }) =>
      !asked.conditions.some((stated) => stated.kind === kind) && (!listsValues || kind === "max_age_ms"),
  );
  return { ...asked, conditions: [...asked.conditions, ...inherited] };
}
