/** Client credentials and RFC 8693. The OAuth client takes a while to load. */
import { decodeJwt } from "jose/jwt/decode";
import * as oauth from "openid-client";
import type { TokenSettings } from "../../config/launch.ts";
import { UpstreamFailure } from "../upstream.ts";
import type { Issue } from "./issued-token.ts";

const REQUEST_SECONDS = 20;
const TOKEN_TYPE = "urn:ietf:params:oauth:token-type:";

export function clientToken(settings: TokenSettings): Promise<Issue> {
  return requestToken(settings, "client_credentials", {});
}

export async function exchangedToken(settings: TokenSettings, userToken: string): Promise<Issue> {
  if (!isFrom(settings.exchanges?.issuer, userToken))
    throw new UpstreamFailure("unsent", "needs the user's own token, and takes none from this user's issuer");
  const issue = await requestToken(settings, "urn:ietf:params:oauth:grant-type:token-exchange", {
    subject_token: userToken,
    subject_token_type: `${TOKEN_TYPE}${settings.exchanges?.tokenType}`,
    requested_token_type: `${TOKEN_TYPE}access_token`,
  });
  // The server could use that one at Remit.
  if (issue.token === userToken) throw noToken("returned the user's own token");
  return issue;
}

/** One issuer's token must not reach another's endpoint, which could replay it. */
function isFrom(issuer: string | undefined, token: string): boolean {
  try {
    return decodeJwt(token).iss === issuer;
  } catch {
    return false;
  }
}

async function requestToken(
  { url, clientId, clientSecret, clientAuth, parameters }: TokenSettings,
  grantType: string,
  subject: Record<string, string>,
): Promise<Issue> {
  const authenticate = clientAuth === "post" ? oauth.ClientSecretPost : oauth.ClientSecretBasic;
  const server = { issuer: url.origin, token_endpoint: url.href };
  const client = new oauth.Configuration(server, clientId, undefined, authenticate(clientSecret));
  client.timeout = REQUEST_SECONDS;
  // The configuration allows http on loopback only.
  if (url.protocol === "http:") oauth.allowInsecureRequests(client);
  const issued = await oauth
    .genericGrantRequest(client, grantType, { ...parameters, ...subject })
    .catch((error: unknown) => Promise.reject(noToken(describe(error))));
  if (issued.token_type !== "bearer" || !/^[!-~]{8,}$/.test(issued.access_token))
    throw noToken("issued no usable bearer token");
  return { token: issued.access_token, lifeSeconds: issued.expires_in };
}

function noToken(cause: string): UpstreamFailure {
  return new UpstreamFailure("unsent", `needs a token, and its token endpoint ${cause}`);
}

/** Codes only: a description may quote the request, secrets included. */
function describe(error: unknown): string {
  if (error instanceof oauth.ResponseBodyError && /^[a-z]+(?:_[a-z]+){1,3}$/.test(error.error))
    return `answered ${error.error}`;
  const { status, code, cause } = error as { status?: number; code?: string; cause?: unknown };
  const answered = status ?? (cause instanceof Response ? cause.status : undefined);
  if (answered) return `answered with HTTP status ${answered} and no token`;
  if (code === "OAUTH_TIMEOUT") return `did not answer within ${REQUEST_SECONDS} seconds`;
  return error instanceof oauth.ClientError ? "gave an answer that is not a token" : "cannot be reached";
}
