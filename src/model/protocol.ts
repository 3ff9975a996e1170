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
  logLevel: "io.modelcontextprotocol/logLevel",
  subscriptionId: "io.modelcontextprotocol/subscriptionId",
  relatedTask: "io.modelcontextprotocol/related-task",
} as const;

export const RPC_ERROR = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  refused: -32000,
  /** Before the stateless revision, which uses `invalidParams`. */
  resourceNotFound: -32002,
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedRevision: -32022,
} as const;

export const IMPLEMENTATION: { name: string; version: string } = {
  name: "remit",
  version: createRequire(import.meta.url)("../../package.json").version,
};

/** Notifications of a changed list, by their names in `subscriptions/listen`. */
export const LIST_CHANGES = {
  toolsListChanged: "notifications/tools/list_changed",
  promptsListChanged: "notifications/prompts/list_changed",
  resourcesListChanged: "notifications/resources/list_changed",
} as const;

/** What a server can ask of a client, by method. The names are also the client's capabilities. */
export const ASKS: Readonly<Record<string, string>> = {
  "sampling/createMessage": "sampling",
  "elicitation/create": "elicitation",
  "roots/list": "roots",
};

export const TASKS_EXTENSION = "io.modelcontextprotocol/tasks";

export const LOG_LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/** Among a server's tool definitions, the key of its instructions and capabilities. No tool can be declared under it. */
export const ABOUT_SERVER = "";

/** Servers take in the client's roots in the background, and say nothing when they are done. */
export const ROOTS_SETTLE_MS = 100;
