/** OAuth's endpoints. They take forms and answer with OAuth's errors, and so stand beside the table of routes. */
import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { RULE_TYPE } from "../broker/oauth/narrow.ts";
import { OAuthError } from "../broker/oauth/oauth-error.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { BadProof, PROOF_ALGORITHMS } from "../model/dpop.ts";
import { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { StoreError } from "../store/store.ts";
import { json } from "./json-body.ts";
import { exchange, TOKEN_EXCHANGE } from "./oauth-exchange.ts";
import { OAuthRequest } from "./oauth-request.ts";
import { introspect, revokeToken } from "./oauth-status.ts";
import { scopeOfToken, verifyCall } from "./oauth-verify.ts";

const FORM_ENDPOINTS = { token: exchange, introspect, revoke: revokeToken };

export function createOAuthApi(deployment: Deployment): Hono<{ Bindings: HttpBindings }> {
  const app = new Hono<{ Bindings: HttpBindings }>();
  const ok = (body: object): Response => json(200, "application/json", body);
  app.get("/.well-known/oauth-authorization-server", () => ok(metadata(deployment.url as string)));
  for (const [name, handle] of Object.entries(FORM_ENDPOINTS)) {
    app.post(`/oauth/${name}`, ({ env }) =>
      OAuthRequest.read(deployment, env.incoming)
        .then(handle)
        .then(ok, (error: unknown) => errorResponse(deployment, error)),
    );
  }
  app.post("/oauth/verify", async ({ env }) => ok(await verifyCall(deployment, env.incoming)));
  app.get("/oauth/scope", async ({ env }) => ok(await scopeOfToken(deployment, env.incoming)));
  return app;
}

/** RFC 8414. */
function metadata(issuer: string): object {
  const methods = {
    token: ["none", "private_key_jwt"],
    introspection: ["private_key_jwt", "Bearer"],
    revocation: ["none", "private_key_jwt"],
  };
  return {
    issuer,
    jwks_uri: `${issuer}/.well-known/jwks.json`,
    token_endpoint: `${issuer}/oauth/token`,
    introspection_endpoint: `${issuer}/oauth/introspect`,
    revocation_endpoint: `${issuer}/oauth/revoke`,
    response_types_supported: [],
    grant_types_supported: [TOKEN_EXCHANGE],
    authorization_details_types_supported: [RULE_TYPE],
    dpop_signing_alg_values_supported: PROOF_ALGORITHMS,
    ...Object.fromEntries(
      Object.entries(methods).flatMap(([endpoint, supported]) => [
        [`${endpoint}_endpoint_auth_methods_supported`, supported],
        [`${endpoint}_endpoint_auth_signing_alg_values_supported`, PROOF_ALGORITHMS],
      ]),
    ),
  };
}

/** RFC 6749, section 5.2. RFC 8693 calls a subject token that is no good an invalid request. */
function errorResponse({ gateway }: Deployment, thrown: unknown): Response {
  const cause = thrown instanceof StoreError ? gateway.refusalFor(thrown) : thrown;
  if (!(cause instanceof Refusal || cause instanceof RequestError)) throw cause;
  const answer = (status: number, error: string, headers?: Record<string, string>): Response => {
    // The description may hold only printable ASCII, without a quotation mark or a backslash.
    const error_description = cause.message.replaceAll('"', "'").replace(/[^ -[\]-~]/g, "?");
    return json(status, "application/json", { error, error_description }, headers);
  };
  if (cause instanceof BadProof) return answer(400, "invalid_dpop_proof");
  if (cause instanceof Refusal && !cause.concernsToken)
    return answer(cause.code === "overloaded" ? 429 : 503, "temporarily_unavailable", {
      "retry-after": String(cause.details.retryAfterSeconds ?? 1),
    });
  const error = cause instanceof OAuthError ? cause.error : "invalid_request";
  return error === "invalid_client"
    ? answer(401, error, { "www-authenticate": 'Bearer realm="remit"' })
    : answer(400, error);
}
