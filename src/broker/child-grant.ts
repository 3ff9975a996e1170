/** Works out a sub-agent's grant from its manifest. It is within its parent in every dimension, or there is none. */

import type { Grant, Inputs, Link, SealedScope } from "../model/grant.ts";
import { sealScope } from "../model/grant.ts";
import { newId } from "../model/ids.ts";
import { amountText, type Limit } from "../model/meters.ts";
import { RequestError } from "../model/request-error.ts";
import { type Permit, type Scope, scopeOf } from "../model/scope.ts";
import { describeDuration } from "../model/time.ts";
import { type Budget, linkBudget } from "../policy/budget.ts";
import type { Policy } from "../policy/policy.ts";
import { now } from "../store/clock.ts";
import type { Manifest } from "./requests.ts";

export function childGrant(
  policy: Policy,
  parent: Grant,
  parentScope: Scope,
  inputs: Inputs,
  manifest: Manifest,
): { grant: Grant; scope: SealedScope } {
  const above = parent.delegation;
  const links = above?.links ?? [];
  if (!(links.at(-1) ?? policy.step(parent.agent, parent.step)).delegate) {
    throw new RequestError(
      "delegation_not_allowed",
      `This grant may not delegate: that needs \`delegate: true\` ${above ? "in its manifest" : "on its step"}.`,
    );
  }
  const { delegation_depth } = policy.limits;
  if (links.length >= delegation_depth) {
    throw new RequestError(
      "delegation_not_allowed",
      `A chain of delegations has at most ${delegation_depth} links (limits.delegation_depth).`,
    );
  }

  const issuedAt = now();
  const leftMs = parent.expiresAt - issuedAt;
  const { objective, done_when, allow, budget, ttl = leftMs, delegate, isolate } = manifest;
  if (ttl > leftMs)
    throw new RequestError(
      "scope_not_allowed",
      `ttl goes beyond the parent's grant, which has ${describeDuration(leftMs)} left.`,
    );
  const remaining = [...parentScope.values()].map((permit) => ({
    ...permit,
    ttl_ms: Math.min(ttl, parent.issuedAt + permit.ttl_ms - issuedAt),
  }));
  const permits = policy.narrow(scopeOf(remaining.filter(({ ttl_ms }) => ttl_ms > 0)), allow, inputs, parent);

  const id = newId("grt");
  const link: Link = {
    grant: id,
    delegate,
    isolated: isolate,
    budget,
    calls: callLimits(permits, (tool) => ownCalls(permits.get(tool), parentScope.get(tool))),
  };
  const own = linkBudget(link);
  if (own) checkWithin(own, policy.budgetsOf(parent));
  const scope = sealScope(permits);
  const stepCalls = callLimits(permits, (tool) =>
    above ? above.stepCalls[tool] : parentScope.get(tool)?.calls,
  );
  return {
    scope,
    grant: {
      ...parent,
      id,
      policy: policy.version,
      tokenId: newId("tok"),
      jkt: manifest.dpop_jkt ?? parent.jkt,
      scopeHash: scope.hash,
      requested: undefined,
      issuedAt,
      expiresAt: issuedAt + ttl,
      delegation: {
        root: above?.root ?? parent.id,
        objective,
        done_when,
        stepCalls,
        links: [...links, link],
      },
    },
  };
}

function callLimits(permits: Scope, limitOf: (tool: string) => number | undefined): Record<string, number> {
  return Object.fromEntries(
    [...permits.keys()].map((tool) => [tool, limitOf(tool)]).filter(([, most]) => most !== undefined),
  );
}

/** A count that is merely inherited needs no meter: the parent's already counts every call of the child. */
function ownCalls(child: Permit | undefined, parent: Permit | undefined): number | undefined {
  return child?.calls === parent?.calls ? undefined : child?.calls;
}

function checkWithin(child: Budget, ancestors: Budget[]): void {
  const refuse = (why: string): RequestError =>
    new RequestError("scope_not_allowed", `The budget goes beyond the parent's: ${why}.`);
  for (const [quantity, limits] of child.limits) {
    const inherited: Limit[] = [];
    for (const ancestor of ancestors) {
      const covering = ancestor.covering(quantity);
      if (covering === undefined) throw refuse(`that has no ${quantity}`);
      inherited.push(...(ancestor.limits.get(covering) ?? []));
    }
    for (const { span, most } of limits) {
      const exceeded = inherited.find((limit) => limit.span === span && most > limit.most);
      if (exceeded) throw refuse(`${quantity} is at most ${amountText(quantity, exceeded.most)} per ${span}`);
    }
  }
}
