// A real authorization server that rotates refresh tokens, and an MCP server that takes its access tokens.
import { json } from "node:stream/consumers";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import Provider from "oidc-provider";
import { listenOnLoopback, sdkServer } from "./remote.ts";

export const KNOWN_CLIENT = { client_id: "known", client_secret: "client-secret-93be07a1" };

export async function startOAuthServers() {
  const [issuer, mcp] = await Promise.all([listenOnLoopback(), listenOnLoopback()]);
  const url = `${mcp.origin}/mcp`;
  const world = {
    url,
    issuer,
    lifeSeconds: 3600,
    /** Who is at the browser. */
    account: "ana",
    /** Whose token each run of the tool came with. */
    callers: [],
    /** Every access and refresh token issued. */
    issued: [],
    /** The refresh tokens presented. */
    presented: [],
    /** The access tokens that the MCP server no longer takes. */
    refused: new Set(),
    refusesAll: false,
    runs: 0,
    /** Whose token each handshake came with. */
    greeted: [],
    /** Awaited before the answer to a refresh is sent. */
    duringRefresh: undefined,
  };
  const provider = new Provider(issuer.origin, {
    clients: [
      {
        ...KNOWN_CLIENT,
        application_type: "native",
        redirect_uris: ["http://127.0.0.1/callback"],
        grant_types: ["authorization_code", "refresh_token"],
      },
    ],
    scopes: ["offline_access", "notes"],
    cookies: { keys: ["test"] },
    rotateRefreshToken: true,
    ttl: {
      AccessToken: () => world.lifeSeconds,
      Grant: 3600,
      Interaction: 3600,
      RefreshToken: 3600,
      Session: 3600,
    },
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: { getResourceServerInfo: (_context, audience) => ({ audience, scope: "notes" }) },
    },
  });
  provider.use(async (context, next) => {
    await next();
    if (context.path !== "/token") return;
    world.issued.push(...[context.body.access_token, context.body.refresh_token].filter(Boolean));
    if (!context.oidc.params.refresh_token) return;
    world.presented.push(context.oidc.params.refresh_token);
    await world.duringRefresh?.();
  });

  const handle = provider.callback();
  issuer.server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return handle(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: world.account, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, "notes");
    const result = { login: { accountId: world.account }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  });

  mcp.server.on("request", async (request, response) => {
    if (request.url === "/metadata") {
      const metadata = { resource: url, authorization_servers: [issuer.origin], scopes_supported: ["notes"] };
      return response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(metadata));
    }
    const token = request.headers.authorization?.replace("Bearer ", "") ?? "";
    const found = await provider.AccessToken.find(token);
    if (found?.aud !== url || world.refused.has(token) || world.refusesAll)
      return response
        .writeHead(401, { "www-authenticate": `Bearer resource_metadata="${mcp.origin}/metadata"` })
        .end();
    if (request.method !== "POST") return response.writeHead(405).end();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await sdkServer(() => {
      world.runs++;
      world.callers.push(found.accountId);
      return `called with ${token}`;
    }).connect(transport);
    const message = await json(request);
    if (message.method === "initialize") world.greeted.push(found.accountId);
    await transport.handleRequest(request, response, message);
  });
  return world;
}

/** Follows the redirects as a browser would, up to the one that leads back to Remit. */
export async function agreeAt(page: string) {
  const cookies = new Map();
  let url = new URL(page);
  while (url.pathname !== "/callback") {
    const response = await fetch(url, {
      redirect: "manual",
      headers: { cookie: [...cookies.values()].join("; ") },
    });
    for (const cookie of response.headers.getSetCookie())
      cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    if (!response.headers.has("location")) throw new Error(await response.text());
    url = new URL(response.headers.get("location"), url);
  }
  return url;
}
