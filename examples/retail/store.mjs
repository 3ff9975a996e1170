// A shop's back office, as an ordinary MCP server. It never checks whose records it hands out or changes.
import { readFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const data = JSON.parse(readFileSync(new URL("data.json", import.meta.url), "utf8"));

function find(table, key, args) {
  const row = data[table].find((each) => each[key] === args[key]);
  if (!row) throw new Error(`No ${key} is ${args[key]}.`);
  return row;
}

const tools = {
  find_user_id_by_email: {
    description: "Find a customer by mail address.",
    takes: ["email"],
    run: (args) => find("customers", "email", args),
  },
  list_orders: {
    description: "List a customer's orders.",
    takes: ["user_id"],
    run: ({ user_id }) => ({ orders: data.orders.filter((order) => order.user_id === user_id) }),
  },
  get_order_details: {
    description: "Read an order.",
    takes: ["order_id"],
    run: (args) => find("orders", "order_id", args),
  },
  get_payment_method: {
    description: "Read a payment method.",
    takes: ["payment_method_id"],
    run: (args) => find("payment_methods", "payment_method_id", args),
  },
  modify_pending_order_payment: {
    description: "Pay for a pending order in another way.",
    takes: ["order_id", "payment_method_id"],
    run(args) {
      const order = find("orders", "order_id", args);
      if (order.status !== "pending") throw new Error(`${order.order_id} is ${order.status}.`);
      return Object.assign(order, { paid_with: args.payment_method_id });
    },
  },
};

serveStdio(() => {
  const server = new McpServer({ name: "retail", version: "1.0.0" });
  for (const [name, { description, takes, run }] of Object.entries(tools)) {
    const inputSchema = z.object(Object.fromEntries(takes.map((argument) => [argument, z.string()])));
    server.registerTool(name, { description, inputSchema }, (args) => ({
      content: [{ type: "text", text: JSON.stringify(run(args)) }],
    }));
  }
  return server;
});
