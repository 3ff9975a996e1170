import { createServer } from "node:http";

// Longer than any pause between a case's rounds, so that no round pays for new connections.
const KEEP_ALIVE_MS = 300_000;

/** Serves `handle(body, response, request)` for each POST on a free loopback port, and prints the URL. */
export function listen(handle) {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => handle(Buffer.concat(chunks).toString(), response, request));
  });
  server.listen(0, "127.0.0.1", () => {
    console.log(JSON.stringify({ url: `http://127.0.0.1:${server.address().port}/mcp` }));
  });
}

/** Sends a JSON-RPC reply, or acknowledges a notification when there is none. */
export function reply(response, json) {
  if (json === undefined) return void response.writeHead(202).end();
  response.writeHead(200, { "content-type": "application/json", "content-length": Buffer.byteLength(json) });
  response.end(json);
}
