/** The exchanges with an authorization server. The official client makes them, and takes a while to load. */
import { randomUUID } from "node:crypto";
import {
  assertSecureTokenEndpoint,
  auth,
  extractWWWAuthenticateParams,
  type OAuthClientInformationMixed,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  OAuthError,
  type OAuthTokens,
  refreshAuthorization,
} from "@modelcontextprotocol/client";
import type { UrlTarget } from "../../config/launch.ts";
import type { Redactor } from "../../model/secrets.ts";
import { SECOND_MS } from "../../model/time.ts";
import { renewalTime } from "../credentials/bearer.ts";
import type { Redirect } from "./redirect.ts";
import type { Credential } from "./vault.ts";

const REQUEST_MS = 20 * SECOND_MS;
const NEVER_CONNECTED = new Set([
  "ECONNREFUSED",
  "ENOTFOUND",
  "EAI_AGAIN",
  "ENETUNREACH",
  "EHOSTUNREACH",
  "UND_ERR_CONNECT_TIMEOUT",
]);

const fetchFn = (url: string | URL, init?: RequestInit): Promise<Response> =>
  fetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_MS) });

/** The authorization code flow. `show` gets the page at which the person agrees. */
export async function authorize(
  target: UrlTarget,
  redirect: Redirect,
  redactor: Redactor,
  show: (page: URL) => Promise<void>,
): Promise<Credential> {
  const { url, oauth } = target;
  let client: OAuthClientInformationMixed | undefined = oauth?.client;
  let discovery: OAuthDiscoveryState | undefined;
  let tokens: OAuthTokens | undefined;
  let verifier = "";
  const provider: OAuthClientProvider = {
    redirectUrl: redirect.url,
    clientMetadata: {
      client_name: "Remit",
      redirect_uris: [redirect.url],
      token_endpoint_auth_method: "none",
      // Only a client that states this is given the scope offline_access, and so a refresh token.
      grant_types: ["authorization_code", "refresh_token"],
    },
    state: () => redirect.state,
    clientInformation: () => client,
    saveClientInformation(registered) {
      client = registered;
      if (registered.client_secret) redactor.add(registered.client_secret);
    },
    discoveryState: () => discovery,
    saveDiscoveryState(found) {
      discovery = found;
    },
    codeVerifier: () => verifier,
    saveCodeVerifier(made) {
      verifier = made;
    },
    tokens: () => undefined,
    saveTokens(issued) {
      tokens = issued;
    },
    redirectToAuthorization(page) {
      requireSecure(page);
      return show(page);
    },
  };
  requireSecure(url);
  const { scope, resourceMetadataUrl } = await challengeOf(target);
  // The query may hold a secret, which is none of the authorization server's business.
  const serverUrl = new URL(url.origin + url.pathname);
  const options = { serverUrl, resourceMetadataUrl, scope: oauth?.scopes?.join(" ") ?? scope, fetchFn };
  await auth(provider, options);
  const { code, iss } = await redirect.answer;
  await auth(provider, { ...options, authorizationCode: code, iss });
  if (!tokens || !client || !discovery) throw new Error("The authorization server issued no token");
  return {
    url: url.href,
    loginId: randomUUID(),
    authorizationServer: discovery.authorizationServerUrl,
    metadata: discovery.authorizationServerMetadata,
    resource: discovery.resourceMetadata?.resource,
    client,
    ...keptOf(tokens),
  };
}

function requireSecure(url: URL): void {
  try {
    // An address that is no web page has the origin "null", which fails too.
    assertSecureTokenEndpoint(url.origin);
  } catch {
    throw new Error(
      `A login needs https, or http on this machine, and ${url.protocol}//${url.host} is neither`,
    );
  }
}

async function challengeOf({
  url,
  headers,
}: UrlTarget): Promise<{ scope?: string; resourceMetadataUrl?: URL }> {
  const response = await fetchFn(url, {
    method: "POST",
    redirect: "manual",
    headers: {
      ...headers,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" }),
  });
  await response.body?.cancel();
  return extractWWWAuthenticateParams(response);
}

export async function refresh(credential: Credential, refreshToken: string): Promise<Credential> {
  const { authorizationServer, metadata, client, resource } = credential;
  const options = { metadata, clientInformation: client, refreshToken, resource, fetchFn };
  return { ...credential, ...keptOf(await refreshAuthorization(authorizationServer, options)) };
}

/** Whether a refresh that failed so has certainly not used up its token. */
export function leftTokenUnused(error: unknown): boolean {
  if (error instanceof OAuthError) return error.code === "temporarily_unavailable";
  return NEVER_CONNECTED.has((error as { cause?: { code?: string } }).cause?.code ?? "");
}

function keptOf(tokens: OAuthTokens): Pick<Credential, "accessToken" | "refreshToken" | "refreshAt"> {
  return {
    accessToken: tokens.access_token,
    refreshToken: tokens.refresh_token,
    refreshAt: tokens.expires_in ? renewalTime(tokens.expires_in) : undefined,
  };
}
