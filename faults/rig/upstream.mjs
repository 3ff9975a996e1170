// The MCP server behind the nodes. Its log is the truth about what was sent.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { defer } from "../../bench/harness/cleanup.mjs";
import { TOOLS } from "./config.mjs";
import { Trap } from "./trap.mjs";

export const SECRET = "secret-of-";

const tools = Object.entries(TOOLS).map(([name, { takes }]) => {
  const properties = { marker: { type: "string" }, ...takes };
  return { name, inputSchema: { type: "object", properties, required: Object.keys(properties) } };
});

const RESULTS = {
  initialize: {
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "bank", version: "1" },
  },
  "tools/list": { tools },
  ping: {},
};

export const resultText = (tool, marker) => (tool === "statement" ? SECRET : "done-") + marker;

/** `trap` is offered each call once it is in the log, which is to say once it has taken effect. */
export async function startUpstream() {
  const log = [];
  const trap = new Trap();
  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    // A node may die in the middle of a request.
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const { id, method, params } = JSON.parse(body);
    if (id === undefined) return void response.writeHead(202).end();
    const reply = (outcome) =>
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
    if (method !== "tools/call")
      return reply(
        RESULTS[method] ? { result: RESULTS[method] } : { error: { code: -32601, message: method } },
      );

    const { marker } = params.arguments;
    log.push({ ...params.arguments, tool: params.name, arrivedAt: performance.now() });
    if (!trap.offer({ marker, response }))
      reply({ result: { content: [{ type: "text", text: resultText(params.name, marker) }] } });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  defer(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, log, trap };
}
