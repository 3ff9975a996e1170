/** Introspection (RFC 7662) and revocation (RFC 7009), of a grant's token or of one for a service. */

import { OAuthError } from "../broker/oauth/oauth-error.ts";
import { revoke } from "../broker/revocations.ts";
import { authorizationDetails } from "../broker/tokens.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { Rejection } from "../gateway/authenticate.ts";
import { bearerToken } from "../model/authorization.ts";
import { Refusal } from "../model/refusal.ts";
import { checkAudienceAndTime, detailsOf } from "../model/service-token.ts";
import { now } from "../store/clock.ts";
import type { OAuthRequest } from "./oauth-request.ts";

const INACTIVE = { active: false };

/** Undefined where the answer is a refusal. A store that is down is no answer. */
function unlessRefused<Value>(answer: Promise<Value>): Promise<Value | undefined> {
  return answer.catch((error: unknown) => {
    if (error instanceof Refusal) return undefined;
    throw error;
  });
}

/** An agent may ask about its own tokens. A service has no credential, and shows the token that it asks about. */
export async function introspect(request: OAuthRequest): Promise<object> {
  const token = request.required("token");
  const isHolder = bearerToken(request.incoming.headers.authorization) === token;
  const client = isHolder ? undefined : await request.client();
  if (!isHolder && client === undefined)
    throw new OAuthError("invalid_client", "Show an agent's credential, or the token itself, as the bearer.");
  const { deployment } = request;
  const facts =
    (await unlessRefused(aboutServiceToken(deployment, token))) ??
    (await unlessRefused(aboutGrant(deployment, token)));
  if (!facts || (!isHolder && facts.agent !== client)) return INACTIVE;
  return { active: true, token_type: facts.cnf ? "DPoP" : "Bearer", client_id: facts.agent, ...facts };
}

interface Facts {
  agent: string;
  cnf?: object;
  scope?: string;
  authorization_details?: object[];
}

async function aboutServiceToken({ serviceTokens, directCalls }: Deployment, token: string): Promise<Facts> {
  const claims = await serviceTokens.read(token);
  checkAudienceAndTime(claims, claims.aud, now());
  await directCalls.live(claims);
  if (claims.call) return { ...claims, scope: claims.call.tool };
  const details = await detailsOf(claims, serviceTokens.scopeText);
  return { ...claims, scope: details.map(({ tool }) => tool).join(" "), authorization_details: details };
}

async function aboutGrant({ tokens, authenticator }: Deployment, token: string): Promise<Facts> {
  const claims = await tokens.verifyGrant(token);
  const capability = await authenticator.verify(token);
  if (capability instanceof Rejection) throw capability.refusal;
  capability.checkLive(now());
  const scope = capability
    .usablePermits(now())
    .map(({ tool }) => tool)
    .join(" ");
  return { ...claims, scope, authorization_details: authorizationDetails(capability.scope) };
}

/** Whoever holds a token may end it. One that is already no good gets the same answer. */
export async function revokeToken(request: OAuthRequest): Promise<object> {
  const { tokens, serviceTokens, site } = request.deployment;
  const token = request.required("token");
  const client = await request.client();
  const forService = await unlessRefused(serviceTokens.read(token));
  const claims = forService ?? (await unlessRefused(tokens.verifyGrant(token)));
  if (!claims) {
    if (await unlessRefused(tokens.verifyCredential(token)))
      throw new OAuthError(
        "unsupported_token_type",
        "A credential cannot be revoked. Revoke its agent, or rotate the keys.",
      );
    return {};
  }
  if (client !== undefined && client !== claims.agent)
    throw new OAuthError("unauthorized_client", "The token is another agent's.");
  const by = client === undefined ? `token:${claims.jti}` : `agent:${client}`;
  const { store } = site.state;
  if (forService) await serviceTokens.revoke(forService, by);
  else if (!(await store.grants.standing(claims.grant)).ended)
    await revoke(store, { kind: "grant", id: claims.grant }, by);
  return {};
}
