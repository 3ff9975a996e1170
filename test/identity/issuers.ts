// A real OpenID provider, and a bare issuer such as a cluster has.
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import Provider from "oidc-provider";
import * as oidc from "openid-client";
import { agreeAt } from "../e2e/oauth-servers.ts";
import { listenOnLoopback } from "../e2e/remote.ts";

export const CALLBACK = "http://127.0.0.1/callback";
export const now = () => Math.floor(Date.now() / 1000);

const PEOPLE = {
  ann: { groups: ["Support", "Choir"], org: "acme", dept: "returns" },
  bob: { groups: ["Readers"], org: "globex" },
  olga: { groups: ["Audit"], org: "acme" },
};

export async function signer(iss: string, alg = "RS256") {
  const { privateKey, publicKey } = await generateKeyPair(alg, { extractable: true });
  return {
    privateKey,
    jwk: await exportJWK(publicKey),
    sign: (claims: object, header = {}) =>
      new SignJWT({ iss, iat: now(), exp: now() + 300, ...claims })
        .setProtectedHeader({ alg, ...header })
        .sign(privateKey),
  };
}

export async function startProvider() {
  const { server, origin } = await listenOnLoopback();
  const { privateKey, sign } = await signer(origin);
  const provider = new Provider(origin, {
    clients: [
      {
        client_id: "portal",
        application_type: "native",
        token_endpoint_auth_method: "none",
        redirect_uris: [CALLBACK],
      },
    ],
    jwks: { keys: [await exportJWK(privateKey)] },
    scopes: ["openid", "tools"],
    claims: { openid: ["sub", "groups", "org", "dept"] },
    cookies: { keys: ["test"] },
    ttl: { AccessToken: 600, IdToken: 600, Grant: 600, Interaction: 600, Session: 600 },
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...PEOPLE[sub] }) }),
    extraTokenClaims: (_context, token) => PEOPLE[token.accountId],
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_context, audience) => ({
          audience,
          scope: "tools",
          accessTokenFormat: "jwt",
        }),
      },
    },
  });
  const handle = provider.callback();
  server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return handle(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: params.login_hint, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, "tools");
    const result = { login: { accountId: params.login_hint }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  });
  const client = await oidc.discovery(new URL(origin), "portal", undefined, oidc.None(), {
    execute: [oidc.allowInsecureRequests],
  });

  return {
    origin,
    /** A token under the provider's key, with claims that it would not issue by itself. */
    sign,
    async login(person: string, resource?: string) {
      const pkceCodeVerifier = oidc.randomPKCECodeVerifier();
      const page = oidc.buildAuthorizationUrl(client, {
        redirect_uri: CALLBACK,
        scope: "openid tools",
        login_hint: person,
        code_challenge: await oidc.calculatePKCECodeChallenge(pkceCodeVerifier),
        code_challenge_method: "S256",
        ...(resource && { resource }),
      });
      const back = await agreeAt(page.href);
      return oidc.authorizationCodeGrant(client, back, { pkceCodeVerifier }, resource && { resource });
    },
  };
}

export async function startBareIssuer() {
  const { server, origin, stop } = await listenOnLoopback();
  const { jwk, sign } = await signer(origin, "ES256");
  const issuer = { origin, sign, stop, requests: 0, isDown: false, names: origin, padding: "" };
  server.on("request", (request, response) => {
    issuer.requests++;
    const discovery = { issuer: issuer.names, jwks_uri: `${origin}/keys` };
    const body = request.url === "/keys" ? { keys: [jwk], padding: issuer.padding } : discovery;
    response.writeHead(issuer.isDown ? 500 : 200).end(JSON.stringify(body));
  });
  return issuer;
}
