/** What `agent-remit/verify` asks. The token in question is the request's bearer. */

import type { IncomingMessage } from "node:http";
import * as z from "zod";
import { readRequest } from "../broker/requests.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { Rejection } from "../gateway/authenticate.ts";
import { bearerToken } from "../model/authorization.ts";
import { BadProof } from "../model/dpop.ts";
import { isObject, type JsonObject } from "../model/json.ts";
import { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { checkAudienceAndTime, hashedScope, type ServiceClaims } from "../model/service-token.ts";
import { now } from "../store/clock.ts";
import { readJson } from "./json-body.ts";

const verifyRequest = z.strictObject({
  audience: z.string(),
  tool: z.string(),
  arguments: z.custom<JsonObject>(isObject, "an object"),
  dpop: z.strictObject({ proof: z.string(), method: z.string(), url: z.string() }).optional(),
});

export async function verifyCall(deployment: Deployment, incoming: IncomingMessage): Promise<object> {
  const token = bearerToken(incoming.headers.authorization);
  const claims = await claimsOf(deployment, token);
  const {
    audience,
    tool,
    arguments: args,
    dpop,
  } = readRequest(verifyRequest, await readJson(incoming, deployment.policy.limits));
  const answer = await deployment.directCalls.decide(token, claims, { audience, tool, args, request: dpop });
  if (!(answer instanceof Refusal))
    return {
      allowed: true,
      decision: answer.decision,
      arguments: answer.args === args ? undefined : answer.args,
    };
  const { code, message, decision, details } = answer;
  return {
    allowed: false,
    code,
    message,
    decision,
    plan: details.plan,
    retry_after: details.retryAfterSeconds,
    bad_proof: answer instanceof BadProof || undefined,
  };
}

/** The text of a scope that the token holds as a hash. */
export async function scopeOfToken(deployment: Deployment, incoming: IncomingMessage): Promise<object> {
  const claims = await claimsOf(deployment, bearerToken(incoming.headers.authorization));
  checkAudienceAndTime(claims, claims.aud, now());
  const hash = hashedScope(claims);
  if (hash === undefined) throw new RequestError("invalid_request", "This token holds no scope's hash.");
  return { text: await deployment.serviceTokens.scopeText(hash) };
}

function claimsOf({ serviceTokens, gateway }: Deployment, token: string): Promise<ServiceClaims> {
  return serviceTokens.read(token).catch(async (error: unknown) => {
    throw error instanceof Refusal ? await gateway.reject(new Rejection(error)) : error;
  });
}
