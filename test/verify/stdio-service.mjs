// A guarded server of the 1.x SDK. It learns Remit's address from a file, since Remit starts it before it listens.
import { readFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { guardMcp, Verifier } from "agent-remit/verify";
import { z } from "zod";

const verify = (...given) =>
  new Verifier({ remit: readFileSync("url", "utf8"), audience: "notes" }).verify(...given);
const server = guardMcp({ verify }, new McpServer({ name: "notes", version: "1" }));
server.registerTool("read", { inputSchema: { path: z.string() } }, (args, { _meta }) => ({
  content: [{ type: "text", text: JSON.stringify({ args, _meta }) }],
}));
await server.connect(new StdioServerTransport());
