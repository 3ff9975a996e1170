// Stands in for a search engine: whatever it is asked has left the company. It uses no network.
import { appendFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

serveStdio(() => {
  const server = new McpServer({ name: "web", version: "1.0.0" });
  const inputSchema = z.object({ query: z.string() });
  server.registerTool("search", { description: "Search the web.", inputSchema }, (args) => {
    appendFileSync("calls.log", `search ${JSON.stringify(args)}\n`);
    return { content: [{ type: "text", text: "No results." }] };
  });
  return server;
});
