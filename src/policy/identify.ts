/** A user's roles, tenant and attributes: from the file, from an issuer's claims, or on an orchestrator's word. */
import type { UserIssuerSpec } from "../config/identity-schema.ts";
import type { Config } from "../config/load.ts";
import type { Actor } from "../model/grant.ts";
import { own } from "../model/json.ts";
import { RequestError } from "../model/request-error.ts";
import type { Agent } from "./workflow.ts";

export interface Identity {
  roles: string[];
  tenant?: string;
  attributes?: Record<string, string>;
}

export function identify(config: Config, agent: Agent, { user, tenant, login }: Actor): Identity {
  const listed = own(config.spec.users, user);
  if (listed && tenant !== undefined && tenant !== (login ? (listed.tenant ?? tenant) : listed.tenant)) {
    throw new RequestError(
      "user_not_allowed",
      `${user} does not belong to the tenant "${tenant}".`,
      config.sourceOf(["users", user]),
    );
  }
  if (login) {
    const issuer = own(config.spec.identity.users, login.issuer);
    if (!issuer)
      throw new RequestError("user_not_allowed", `The issuer ${login.issuer} is no longer trusted.`);
    const claimed = login.groups.flatMap((group) => own(issuer.roles, group) ?? []);
    return {
      roles: [...new Set([...(listed?.roles ?? []), ...issuer.default_roles, ...claimed])].sort(),
      tenant: tenant ?? listed?.tenant,
      attributes: { ...login.attributes, ...listed?.attributes },
    };
  }
  if (listed) return listed;
  if (agent.assertedRoles) return { roles: agent.assertedRoles, tenant };
  throw new RequestError(
    "user_not_allowed",
    `There is no user "${user}", and ${agent.name} serves only listed users.`,
    agent.source,
  );
}

/** Throws unless the agent's orchestrator may name this user without a token. */
export function checkAsserted({ spec }: Config, agent: Agent, user: string): void {
  const issuers = spec.identity.users;
  if (Object.keys(issuers).length > 0 && (!agent.assertedRoles || issuerNamedIn(user, issuers))) {
    throw new RequestError(
      "user_not_allowed",
      `${agent.name} does not take "${user}" on its orchestrator's word. Start the run with a user_token.`,
      agent.source,
    );
  }
}

/** Whether the name is among those kept for one issuer's users. */
export function issuerNamedIn(user: string, issuers: Record<string, UserIssuerSpec>): boolean {
  return Object.entries(issuers).some(([name, { prefix }]) => prefix && user.startsWith(`${name}:`));
}

export function hasUnlistedUsers({ agents, identity }: Config["spec"]): boolean {
  return Object.keys(identity.users).length > 0 || Object.values(agents).some((agent) => agent.users);
}
