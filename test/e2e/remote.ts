// HTTP servers inside the test's own process, and a configuration that allows every declared tool.
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { onCleanup } from "../support/index.ts";

export async function listenOnLoopback(listener?: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => server.close().closeAllConnections();
  onCleanup(stop);
  return { server, stop, origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** A server of the official SDK whose tool `work` returns the text that `work` does. */
export function sdkServer(work, options = {}) {
  const server = new McpServer({ name: "remote", version: "1.0.0" }, options);
  server.registerTool("work", {}, async (extra) => ({
    content: [{ type: "text", text: await work(extra) }],
  }));
  return server;
}

/** The agent `worker` may call everything, for the users u0 to u9. */
export function allowing(servers: Record<string, object>, limits = {}) {
  const patterns = Object.keys(servers).map((name) => `${name}.*`);
  return JSON.stringify(
    {
      version: 1,
      name: "servers",
      limits,
      servers: Object.fromEntries(
        Object.entries(servers).map(([name, spec]) => [
          name,
          { tools: { work: { effect: "write" } }, ...spec },
        ]),
      ),
      roles: { staff: patterns },
      users: Object.fromEntries(
        Array.from({ length: 10 }, (_, index) => [`u${index}`, { roles: ["staff"] }]),
      ),
      budgets: { work: { writes: { run: 1000 }, destinations: { "127.0.0.1": { minute: 10_000 } } } },
      agents: {
        worker: {
          budget: "work",
          steps: { work: { allow: Object.fromEntries(patterns.map((pattern) => [pattern, {}])) } },
        },
      },
    },
    null,
    1,
  );
}
