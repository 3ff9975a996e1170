/** `POST /oauth/token` (RFC 8693): a grant for a token that one tool service takes. */

import { detailsFor } from "../broker/oauth/narrow.ts";
import { OAuthError } from "../broker/oauth/oauth-error.ts";
import { Rejection } from "../gateway/authenticate.ts";
import type { Capability } from "../gateway/capability.ts";
import { provenKey } from "../mcp/possession.ts";
import { bindingsOf } from "../model/grant.ts";
import { Refusal } from "../model/refusal.ts";
import { now } from "../store/clock.ts";
import type { OAuthRequest } from "./oauth-request.ts";

export const TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token";
const TOKEN_TYPES = [ACCESS_TOKEN, "urn:ietf:params:oauth:token-type:jwt"];
const GRANT_ID = "urn:remit:token-type:grant-id";

export async function exchange(request: OAuthRequest): Promise<object> {
  const { deployment, incoming } = request;
  const { broker, gateway, serviceTokens } = deployment;
  if (request.required("grant_type") !== TOKEN_EXCHANGE)
    throw new OAuthError("unsupported_grant_type", `grant_type must be ${TOKEN_EXCHANGE}.`);
  if (!TOKEN_TYPES.includes(request.optional("requested_token_type") ?? ACCESS_TOKEN))
    throw new OAuthError("invalid_request", `requested_token_type must be ${ACCESS_TOKEN}.`);
  if (request.optional("actor_token"))
    throw new OAuthError("invalid_request", "actor_token is not taken: the actor is the grant's agent.");

  const isById = request.required("subject_token_type") === GRANT_ID;
  const capability = await (isById ? shownById(request) : shownByToken(request));
  const refusal = await gateway.checkLive(capability);
  if (refusal) throw refusal;
  const { grant, policy } = capability;
  const proof = incoming.headers.dpop?.toString();
  // The orchestrator may bind the token to any key. Whoever shows a bound token must hold that token's.
  const jkt =
    proof !== undefined || grant.jkt
      ? await provenKey(deployment, incoming, proof, { jkt: isById ? undefined : grant.jkt }, grant)
      : undefined;

  const { run, agent, user, step } = grant;
  return broker.recordingRefusal({ run, grant: grant.id, agent, user, step }, async () => {
    const [audience, ...others] = new Set([...request.all("audience"), ...request.all("resource")]);
    if (audience === undefined || others.length > 0)
      throw new OAuthError("invalid_target", "Name exactly one audience.");
    const { servers } = policy.config.spec;
    const server = Object.keys(servers).find((name) => servers[name]?.audience === audience) ?? "";
    const inputs = bindingsOf(await broker.ownRun(agent, run));
    const { standing } = capability;
    const details = detailsFor(policy, grant, inputs, capability.usablePermits(now()), server, {
      scope: request.optional("scope"),
      details: request.optional("authorization_details"),
    });
    const issued = await serviceTokens.exchange(grant, standing, { server, audience }, details, jkt);
    if (!issued) throw new OAuthError("invalid_request", "The grant has just ended, or lost a server.");
    return {
      access_token: issued.token,
      issued_token_type: ACCESS_TOKEN,
      token_type: jkt ? "DPoP" : "Bearer",
      expires_in: Math.max(0, Math.floor(issued.exp - now() / 1000)),
      scope: details.map(({ tool }) => tool).join(" "),
      authorization_details: details,
    };
  });
}

async function shownByToken(request: OAuthRequest): Promise<Capability> {
  const { authenticator, gateway } = request.deployment;
  if (!TOKEN_TYPES.includes(request.required("subject_token_type")))
    throw new OAuthError("invalid_request", `subject_token_type must be ${ACCESS_TOKEN} or ${GRANT_ID}.`);
  const client = await request.client();
  const token = request.required("subject_token");
  const capability = authenticator.known(token) ?? (await authenticator.verify(token));
  if (capability instanceof Rejection) throw await gateway.reject(capability);
  if (client !== undefined && client !== capability.grant.agent)
    throw new OAuthError("invalid_request", "The grant is another agent's.");
  return capability;
}

async function shownById(request: OAuthRequest): Promise<Capability> {
  const { authenticator, delegations, gateway } = request.deployment;
  const agent = await request.client();
  if (agent === undefined)
    throw new OAuthError("invalid_client", "A grant's id needs its agent's credential.");
  const grant = await delegations.find({ agent }, request.required("subject_token"));
  return authenticator.load(grant).catch(async (error: unknown) => {
    throw error instanceof Refusal ? await gateway.reject(new Rejection(error, grant)) : error;
  });
}
