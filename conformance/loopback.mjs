import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";

/** Serves on a free loopback port until the process ends, and returns the MCP endpoint's URL. */
export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

/** The suite sends no token. This adds one, and passes all else as it came, the Host header included. */
export function addBearer(target, token) {
  return listen((incoming, outgoing) => {
    const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${token}`];
    const onward = request(target, { method: incoming.method, headers, agent: false }, (reply) => {
      outgoing.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
      pipeline(reply, outgoing, () => {});
    });
    onward.on("error", () => outgoing.destroy());
    outgoing.on("close", () => onward.destroy());
    incoming.pipe(onward);
  });
}
