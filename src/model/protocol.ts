/** The MCP revisions, and the names that both sides of the gateway use. */
import { createRequire } from "node:module";

/** Revisions that open with `initialize`, the newest first. */
export const HANDSHAKE_REVISIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"] as const;
/** The revision in which each request describes itself. */
export const STATELESS_REVISION = "2026-07-28";

export const META = {
  revision: "io.modelcontextprotocol/protocolVersion",
  clientInfo: "io.modelcontextprotocol/clientInfo",
  clientCapabilities: "io.modelcontextprotocol/clientCapabilities",
  serverInfo: "io.modelcontextprotocol/serverInfo",
} as const;

export const RPC_ERROR = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  headerMismatch: -32020,
  unsupportedRevision: -32022,
} as const;

export const IMPLEMENTATION: { name: string; version: string } = {
  name: "remit",
  version: createRequire(import.meta.url)("../../package.json").version,
};

/** A value as an `Mcp-Name` or `Mcp-Param-*` header carries it. */
export function encodeHeaderValue(value: string): string {
  const plain = /^[!-~](?:[ -~]*[!-~])?$/.test(value) && !value.startsWith("=?base64?");
  return plain ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

export function decodeHeaderValue(header: string): string {
  const [, encoded] = /^=\?base64\?(.*)\?=$/.exec(header) ?? [];
  return encoded === undefined ? header : Buffer.from(encoded, "base64").toString();
}
