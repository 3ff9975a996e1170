/** Client credentials and RFC 8693. The OAuth client takes a while to load. */
import * as oauth from "openid-client";
import type { TokenSettings } from "../../config/launch.ts";
import { UpstreamFailure } from "../upstream.ts";
import type { Issue } from "./issued-token.ts";

const REQUEST_SECONDS = 20;
const ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token";

export function clientToken(settings: TokenSettings): Promise<Issue> {
  return requestToken(settings, "client_credentials", {});
}

export async function exchangedToken(settings: TokenSettings, userToken: string): Promise<Issue> {
  const issue = await requestToken(settings, "urn:ietf:params:oauth:grant-type:token-exchange", {
    subject_token: userToken,
    subject_token_type: ACCESS_TOKEN,
    requested_token_type: ACCESS_TOKEN,
  });
  // The server could use that one at Remit.
  if (issue.token === userToken) throw noToken("returned the user's own token");
  return issue;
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
