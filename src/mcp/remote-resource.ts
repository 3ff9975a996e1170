/** `/mcp/{agent}` as an OAuth protected resource (RFC 9728). */

import type { Deployment } from "../deployment/deployment.ts";
import { challengeFor } from "../model/authorization.ts";
import { own } from "../model/json.ts";

export interface RemoteResource {
  agent: string;
  /** The audience of its tokens. */
  url: string;
  metadataUrl: string;
  scopes: string[];
}

/** Undefined unless the agent is served to remote clients. */
export function remoteResource({ site, url }: Deployment, agent: string): RemoteResource | undefined {
  const remote = own(site.config.spec.agents, agent)?.remote;
  if (!remote) return undefined;
  const path = `/mcp/${encodeURIComponent(agent)}`;
  return {
    agent,
    url: url + path,
    metadataUrl: `${url}/.well-known/oauth-protected-resource${path}`,
    scopes: remote === true ? [] : remote.scopes,
  };
}

/** By the path of each. */
export function remoteResources(deployment: Deployment): Map<string, RemoteResource> {
  const resources = Object.keys(deployment.site.config.spec.agents).flatMap(
    (agent) => remoteResource(deployment, agent) ?? [],
  );
  return new Map(resources.map((resource) => [new URL(resource.url).pathname, resource]));
}

export function remoteChallenge(
  { metadataUrl, scopes }: RemoteResource,
  token: string,
  error?: string,
): string {
  const scope = scopes.length > 0 ? `, scope="${scopes.join(" ")}"` : "";
  return `${challengeFor(token, error)}, resource_metadata="${metadataUrl}"${scope}`;
}
