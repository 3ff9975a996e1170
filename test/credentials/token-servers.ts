// A real provider with client credentials and token exchange, and an MCP server with sessions that takes its tokens.
import { randomUUID } from "node:crypto";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { exportJWK, generateKeyPair, jwtVerify, SignJWT } from "jose";
import Provider, { errors } from "oidc-provider";
import { listenOnLoopback, sdkServer } from "../e2e/remote.ts";

const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
/** With characters that Basic authentication must encode. */
export const CLIENT_SECRET = "canary+client/secret%41:7d1f";

export async function startTokenServers() {
  const [issuer, mcp, keys] = await Promise.all([
    listenOnLoopback(),
    listenOnLoopback(),
    generateKeyPair("RS256", { extractable: true }),
  ]);
  const url = `${mcp.origin}/mcp`;
  const world = {
    url,
    issuer: issuer.origin,
    publicKey: await exportJWK(keys.publicKey),
    lifeSeconds: 3600,
    issued: [],
    /** The grant type of each request for a token. */
    asked: [],
    refused: new Set(),
    /** Who each run of a tool was for. */
    calls: [],
    /** By session, the identities that were seen in it. */
    sessions: new Map(),
    userToken: (sub, iss = issuer.origin) =>
      new SignJWT({ sub, iss, aud: "portal", jti: randomUUID() })
        .setProtectedHeader({ alg: "RS256" })
        .setIssuedAt()
        .setExpirationTime("10m")
        .sign(keys.privateKey),
  };
  const client = { client_secret: CLIENT_SECRET, redirect_uris: [], response_types: [] };
  const provider = new Provider(issuer.origin, {
    clients: [{ ...client, client_id: "remit", grant_types: ["client_credentials", EXCHANGE] }],
    jwks: { keys: [await exportJWK(keys.privateKey)] },
    cookies: { keys: ["test"] },
    ttl: { ClientCredentials: () => world.lifeSeconds, AccessToken: 3600 },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_context, audience) => ({ audience, scope: "read write" }),
      },
    },
  });
  // The provider authenticates the client and issues the token; it leaves this grant's rules to its user.
  provider.registerGrantType(
    EXCHANGE,
    async (context) => {
      const { subject_token, subject_token_type, resource } = context.oidc.params;
      const { sub } = (await jwtVerify(subject_token, keys.publicKey)).payload;
      if (sub === "barred" || subject_token_type !== "urn:ietf:params:oauth:token-type:access_token")
        throw new errors.CustomOIDCProviderError("invalid_grant", `not for ${subject_token}`);
      const token = new provider.AccessToken({ accountId: sub, client: context.oidc.client, aud: resource });
      context.body = { access_token: await token.save(), token_type: "Bearer", expires_in: 3600 };
    },
    ["subject_token", "subject_token_type", "resource"],
  );
  provider.use(async (context, next) => {
    await next();
    if (context.path !== "/token") return;
    world.asked.push(context.oidc.params?.grant_type);
    if (context.body.access_token) world.issued.push(context.body.access_token);
  });
  issuer.server.on("request", provider.callback());

  const transports = new Map();
  mcp.server.on("request", async (request, response) => {
    const token = request.headers.authorization?.replace("Bearer ", "") ?? "";
    const found = (await provider.ClientCredentials.find(token)) ?? (await provider.AccessToken.find(token));
    if (found?.aud !== url || world.refused.has(token)) return response.writeHead(401).end();
    if (request.method !== "POST") return response.writeHead(405).end();
    const who = found.accountId ?? `client:${found.scope}`;
    const session = request.headers["mcp-session-id"] ?? randomUUID();
    world.sessions.set(session, new Set(world.sessions.get(session)).add(who));
    if (!transports.has(session)) {
      const work = ({ authInfo }) => {
        world.calls.push(authInfo.clientId);
        return `called with ${authInfo.token}`;
      };
      const server = sdkServer(work);
      server.registerTool("look", {}, (extra) => ({ content: [{ type: "text", text: work(extra) }] }));
      transports.set(session, new StreamableHTTPServerTransport({ sessionIdGenerator: () => session }));
      await server.connect(transports.get(session));
    }
    request.auth = { token, clientId: who };
    await transports.get(session).handleRequest(request, response);
  });
  return world;
}
