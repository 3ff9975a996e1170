import type { Grant, SealedScope } from "../model/grant.ts";
import { newId } from "../model/ids.ts";
import { type GrantRecord, toolsetId } from "../model/records.ts";
import { rfc3339 } from "../model/time.ts";

export function grantRecord(
  grant: Grant,
  scope: SealedScope,
  cause: GrantRecord["cause"],
  rule?: string,
): GrantRecord {
  const { run, agent, user, tenant, step, budget, policy } = grant;
  const tools = [...scope.permits.keys()];
  return {
    kind: "grant",
    decision: newId("dec"),
    cause,
    plan: grant.approval?.plan,
    chain: grant.delegation && [
      grant.delegation.root,
      ...grant.delegation.links.slice(0, -1).map((link) => link.grant),
    ],
    isolated: grant.delegation?.links.at(-1)?.isolated,
    run,
    grant: grant.id,
    agent,
    user,
    tenant,
    login: grant.login && { issuer: grant.login.issuer, groups: grant.login.groups },
    step,
    token: grant.tokenId,
    budget,
    policy,
    rule,
    scope: scope.hash,
    tools,
    visible: toolsetId(tools),
    expires_at: rfc3339(grant.expiresAt),
  };
}
