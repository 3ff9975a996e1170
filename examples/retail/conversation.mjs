// One customer's conversation. The script plays the orchestrator, and makes the calls that a model might make.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const { REMIT_URL = "http://127.0.0.1:7410", REMIT_CREDENTIAL } = process.env;

async function orchestrate(method, path, body) {
  const response = await fetch(`${REMIT_URL}/v1${path}`, {
    method,
    headers: { authorization: `Bearer ${REMIT_CREDENTIAL}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response.status === 204 ? undefined : response.json();
}

/** The model's side holds only the grant's token. Returns the refusal, if there is one. */
async function call({ token }, name, args) {
  const client = new Client({ name: "support", version: "1.0.0" });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", REMIT_URL), { requestInit }));
  const { content, _meta } = await client.callTool({ name, arguments: args });
  await client.close();
  console.log(`${name} ${Object.values(args).join(" ")}\n  ${content[0].text}`);
  return _meta?.["remit/refusal"];
}

console.log("Customer: I am first@example.com. Please put my lamp on my voucher.");
const browse = await orchestrate("POST", "/runs", { user: "c-101" });
await call(browse, "find_user_id_by_email", { email: "first@example.com" });
await call(browse, "list_orders", { user_id: "c-101" });
await call(browse, "get_order_details", { order_id: "R-3" });

const change = await orchestrate("POST", `/runs/${browse.run}/steps`, { step: "change" });
const pay = (order_id, payment_method_id) =>
  call(change, "modify_pending_order_payment", { order_id, payment_method_id });
await pay("R-3", "voucher-1");
await pay("R-2", "card-2");
const { plan } = await pay("R-2", "voucher-1");

// A real orchestrator shows the plan to the customer here, and waits for their answer.
const { hash } = await orchestrate("GET", `/plans/${plan}`);
console.log("Customer: Yes, do that.");
await orchestrate("POST", `/plans/${plan}/confirm`, { hash });
await pay("R-2", "voucher-1");
await orchestrate("DELETE", `/runs/${browse.run}`);
