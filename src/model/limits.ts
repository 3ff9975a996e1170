const MIB = 1024 * 1024;

/** The settings under `limits`, with their defaults. */
export const DEFAULT_LIMITS = {
  request_bytes: 16 * MIB,
  result_bytes: 64 * MIB,
  json_depth: 128,
  /** One statement for a `postgres` server, and the levels of its syntax tree. */
  sql_bytes: 100 * 1024,
  sql_depth: 500,
  calls_in_flight: 1024,
  /** Of any kind, at any door. */
  requests_in_flight: 4096,
  /** MCP sessions over HTTP, and open streams of notifications. */
  sessions: 10_000,
  upstream_processes: 64,
  upstream_sessions: 1024,
  upstream_idle_seconds: 900,
  unauthenticated_per_minute: 600,
  /** In one run. */
  pending_plans: 100,
  delegation_depth: 8,
  /** That one call names, or that its result may list. */
  objects_per_call: 200,
  /** Live at once, in one run. */
  sub_agents: 100,
  /** Leaves room for a client's own prefix, such as `mcp__remit__`, within 64 characters. */
  tool_name_length: 52,
};

export type Limits = typeof DEFAULT_LIMITS;

/** The configuration cannot state its own bound, so this one is set by REMIT_CONFIG_BYTES. */
export const DEFAULT_CONFIG_BYTES = 16 * MIB;
