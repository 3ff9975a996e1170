// The server behind every contender. It does as little as MCP allows, so the time is the relay's.

export const inputSchema = {
  type: "object",
  properties: { account: { type: "string" }, text: { type: "string" }, times: { type: "integer" } },
  required: ["account", "text"],
};

/** `echo_read`, `echo_write`, and further read tools up to `count`. */
export function echoTools(count = 2) {
  const further = Array.from({ length: Math.max(0, count - 2) }, (_, index) => `echo_read_${index}`);
  return [
    { name: "echo_read", effect: "read" },
    { name: "echo_write", effect: "write" },
    ...further.map((name) => ({ name, effect: "read" })),
  ];
}

function resultOf(method, params, tools) {
  switch (method) {
    case "tools/call":
      return { content: [{ type: "text", text: params.arguments.text.repeat(params.arguments.times ?? 1) }] };
    case "tools/list":
      return { tools: tools.map(({ name }) => ({ name, description: "Returns its text.", inputSchema })) };
    case "initialize":
      return {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "echo", version: "1" },
      };
    case "ping":
      return {};
    default:
      return undefined;
  }
}

/** The JSON text that answers a message, or undefined for a notification. */
export function answer(text, tools) {
  const { id, method, params } = JSON.parse(text);
  if (id === undefined) return undefined;
  const result = resultOf(method, params, tools);
  const outcome = result ? { result } : { error: { code: -32601, message: "Method not found" } };
  return JSON.stringify({ jsonrpc: "2.0", id, ...outcome });
}
