// A Remit in front of a guarded MCP server, with openid-client as the OAuth client.
import { once } from "node:events";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { exportJWK, generateKeyPair } from "jose";
import * as oauth from "openid-client";
import { z } from "zod";
import { guardMcp, Verifier } from "../../src/verify/index.ts";
import { onCleanup, serve } from "../support/index.ts";

export const SHOP = "https://shop.example.com";
export const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
export const ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token";

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onCleanup(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const config = (url, jwk) => `
version: 1
name: verify
servers:
  shop:
    url: ${url}/mcp
    audience: ${SHOP}
    tools:
      get: { effect: read }
      peek: { effect: read }
      list: { effect: read }
      note: { effect: write }
      refund: { effect: irreversible }
  notes:
    command: node
    args: [${JSON.stringify(`${import.meta.dirname}/stdio-service.mjs`)}]
    audience: notes
    labels: [private]
    tools:
      read: { effect: read }
labels: { private: { guards: writes } }
roles: { staff: [shop.*, notes.*] }
users: { ann: { roles: [staff] } }
budgets:
  desk: { writes: { run: 2 }, destinations: { 127.0.0.1: { minute: 10000 } } }
agents:
  clerk:
    budget: desk
    inputs: [ids]
    orchestrator: { keys: ${JSON.stringify([jwk])} }
    steps:
      work:
        allow:
          shop.get: { args: { id: $input.ids } }
          shop.peek: { fields: [id] }
          shop.list: { calls: 1 }
          shop.note: { args: { id: $input.ids } }
          shop.refund: { args: { id: $input.ids }, approval: confirm }
          notes.read: { args: { path: { under: docs } } }
  bound:
    budget: desk
    dpop: true
    steps:
      work: { delegate: true, allow: { shop.get: {} } }
`;

export async function setScene() {
  /** What the handlers ran, and the gateway's tokens. While `holds`, those reach no guard. */
  const shop = { ran: [], tokens: [], holds: false };
  let verifier: Verifier;
  const mcp = createMcpHandler(() => {
    const server = guardMcp(
      { verify: (...given) => verifier.verify(...given) },
      new McpServer({ name: "shop", version: "1" }),
    );
    for (const tool of ["get", "peek", "list", "note", "refund"]) {
      const inputSchema = z.object({ id: z.string(), page: z.number().default(1) });
      server.registerTool(tool, { inputSchema }, (args, { mcpReq, http }) => {
        shop.ran.push({ tool, args, ...mcpReq._meta["remit/verified"] });
        return { content: [{ type: "text", text: `saw ${http.req.headers.get("remit-capability")}` }] };
      });
    }
    return server;
  });
  const handle = toNodeHandler(mcp);
  const url = await listen((request, response) => {
    const token = request.headers["remit-capability"];
    if (token) shop.tokens.push(token);
    if (token && shop.holds) response.writeHead(500).end();
    else handle(request, response);
  });
  const clientKey = await generateKeyPair("ES256");
  const remit = await serve(config(url, await exportJWK(clientKey.publicKey)), {
    files: { "docs/a.txt": "" },
  });
  remit.project.write("url", remit.url);
  verifier = new Verifier({ remit: remit.url, audience: SHOP });

  const discover = (authentication) =>
    oauth.discovery(new URL(remit.url), "clerk", undefined, authentication, {
      algorithm: "oauth2",
      execute: [oauth.allowInsecureRequests],
    });
  const anyone = await discover(oauth.None());
  const clerk = await discover(oauth.PrivateKeyJwt(clientKey.privateKey));
  const start = (ids: string[] = ["A", "B"]) => remit.startRun("clerk", { user: "ann", inputs: { ids } });
  const exchange = ({ token }, more = {}, options = undefined) =>
    oauth.genericGrantRequest(
      anyone,
      EXCHANGE,
      { subject_token: token, subject_token_type: ACCESS_TOKEN, audience: SHOP, ...more },
      options,
    );
  const tokenFor = async (grant, more = {}) => (await exchange(grant, more)).access_token;

  /** A request straight to the shop. */
  async function direct(token, name, args, method = "tools/call") {
    const response = await fetch(`${url}/mcp`, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        ...(token && { authorization: `Bearer ${token}` }),
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { name, arguments: args } }),
    });
    const { result, error } = JSON.parse((await response.text()).match(/\{.*\}/)[0]);
    return { result, error, refusal: result?._meta?.["remit/refusal"] };
  }
  return { remit, shop, verifier, anyone, clerk, start, exchange, tokenFor, direct };
}

export type Scene = Awaited<ReturnType<typeof setScene>>;
