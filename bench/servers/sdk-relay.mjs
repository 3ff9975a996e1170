// A relay on the official SDK in its fastest form: lasting sessions, JSON replies, bodies parsed for it.
// Usage: node sdk-relay.mjs '{"command": …, "args": […]}' or '{"url": …}'
import { randomUUID } from "node:crypto";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { NodeStreamableHTTPServerTransport } from "@modelcontextprotocol/node";
import { Server } from "@modelcontextprotocol/server";
import { listen } from "./listen.mjs";

// The SDK gives every request the same abort signal, where fetch's listeners pile up and slow it.
const fetchWithoutSignal = (url, init) => fetch(url, { ...init, signal: undefined });

const identity = { name: "sdk-relay", version: "1" };
const upstream = JSON.parse(process.argv[2]);
const client = new Client(identity);
await client.connect(
  upstream.url
    ? new StreamableHTTPClientTransport(new URL(upstream.url), { fetch: fetchWithoutSignal })
    : new StdioClientTransport(upstream),
);

const sessions = new Map();

async function newSession() {
  const transport = new NodeStreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse: true,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  const server = new Server(identity, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/call", ({ method, params }) => client.request({ method, params }));
  await server.connect(transport);
  return transport;
}

listen(async (body, response, request) => {
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await newSession());
  await transport.handleRequest(request, response, JSON.parse(body));
});
