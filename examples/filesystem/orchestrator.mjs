// Starts a run, and makes the calls that a model might make with its token.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const { REMIT_URL = "http://127.0.0.1:7410", REMIT_CREDENTIAL } = process.env;

const response = await fetch(`${REMIT_URL}/v1/runs`, {
  method: "POST",
  headers: { authorization: `Bearer ${REMIT_CREDENTIAL}`, "content-type": "application/json" },
  body: JSON.stringify({ user: "analyst-1" }),
});
const grant = await response.json();
if (!response.ok) throw new Error(grant.detail);

// The model's side holds only the grant's token.
const client = new Client({ name: "summariser", version: "1.0.0" });
await client.connect(
  new StreamableHTTPClientTransport(new URL("/mcp", REMIT_URL), {
    requestInit: { headers: { authorization: `Bearer ${grant.token}` } },
  }),
);
const { tools } = await client.listTools();
console.log(`Tools: ${tools.map(({ name }) => name).join(", ")}`);

for (const path of ["files/reports/q3.txt", "files/reports/../private/salaries.txt"]) {
  const { content } = await client.callTool({ name: "files__read_text_file", arguments: { path } });
  console.log(`${path}: ${content[0].text.trim()}`);
}

await client.close();
await fetch(`${REMIT_URL}/v1/runs/${grant.run}`, {
  method: "DELETE",
  headers: { authorization: `Bearer ${REMIT_CREDENTIAL}` },
});
