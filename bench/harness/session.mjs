import { createParser } from "eventsource-parser";

// Under later revisions the SDK and mcp-proxy open each reply with an extra event, which slows them.
const PROTOCOL_VERSION = "2025-06-18";
const ARGUMENT_BYTES = 200;

/** The value of every call's `account` argument, which Remit checks against the run's input. */
export const ACCOUNT = "account-17";
const TEXT_LENGTH = ARGUMENT_BYTES - JSON.stringify({ account: ACCOUNT, text: "" }).length;

export const textOfCall = (id) => `${id} `.padEnd(TEXT_LENGTH, "x");

let lastId = 0;

function messageIn({ headers, text }) {
  if (!headers["content-type"]?.startsWith("text/event-stream")) return JSON.parse(text);
  let last;
  createParser({ onEvent: (event) => (last = event.data) }).feed(text);
  return JSON.parse(last);
}

function unexpected(what, reply) {
  return new Error(`${what} got HTTP ${reply.status}: ${reply.text.slice(0, 500)}`);
}

/** Opens an MCP session, and returns `echo(tool)`, which throws unless that very call is echoed. */
export async function openSession(post, extraHeaders = {}) {
  const headers = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    ...extraHeaders,
  };
  const notify = (method) => post("/mcp", headers, JSON.stringify({ jsonrpc: "2.0", method }));
  const request = (id, method, params) =>
    post("/mcp", headers, JSON.stringify({ jsonrpc: "2.0", id, method, params }));

  const opened = await request(++lastId, "initialize", {
    protocolVersion: PROTOCOL_VERSION,
    capabilities: {},
    clientInfo: { name: "bench", version: "1" },
  });
  if (opened.status !== 200 || !messageIn(opened).result) throw unexpected("initialize", opened);
  headers["mcp-protocol-version"] = PROTOCOL_VERSION;
  if (opened.headers["mcp-session-id"]) headers["mcp-session-id"] = opened.headers["mcp-session-id"];
  await notify("notifications/initialized");

  return async function echo(tool) {
    const id = ++lastId;
    const text = textOfCall(id);
    const reply = await request(id, "tools/call", { name: tool, arguments: { account: ACCOUNT, text } });
    const message = reply.status === 200 ? messageIn(reply) : {};
    if (message.id !== id || message.result?.isError || message.result?.content?.[0]?.text !== text) {
      throw unexpected(tool, reply);
    }
  };
}
