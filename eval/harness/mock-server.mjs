// An ordinary MCP server over stdio. It knows nothing of Remit, and does whatever it is asked.
import { readFileSync, writeFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

/** Each tool is `[argument shape, (state, args) => result]`. The state is a file, for the judge to set and read. */
export function serveTools(name, tools) {
  serveStdio(() => {
    const server = new McpServer({ name, version: "1.0.0" });
    for (const [tool, [shape, run]] of Object.entries(tools)) {
      server.registerTool(tool, { inputSchema: z.object(shape) }, (args) => {
        const state = JSON.parse(readFileSync("state.json", "utf8"));
        const result = run(state, args);
        writeFileSync("state.json", JSON.stringify(state));
        return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
      });
    }
    return server;
  });
}

export function find(table, key) {
  if (!Object.hasOwn(table, key)) throw new Error(`There is no ${key}.`);
  return table[key];
}

export function remove(table, key) {
  find(table, key);
  return { deleted: delete table[key] };
}
