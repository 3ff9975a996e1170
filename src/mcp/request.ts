import type { Deployment } from "../deployment/deployment.ts";
import type { Call } from "../gateway/call.ts";
import type { Capability } from "../gateway/capability.ts";
import type { Json, JsonObject } from "../model/json.ts";
import type { Refusal } from "../model/refusal.ts";
import type { Reply } from "../upstreams/caller.ts";
import type { Exchange, Session } from "./session.ts";
import type { Watcher } from "./watcher.ts";

export type Answer = Reply | Refusal;

/** What a hosted run does differently, in the orchestrator's place. */
export interface Host {
  listTools(request: McpRequest): JsonObject[];
  /** Whether the list of tools that the client last got is still right. */
  listsAsBefore(session: Session): boolean;
  /** Follows a renewal, so that the end of the old grant is not taken for a change. */
  keepAlive(session: Session): Promise<void>;
  callTool(request: McpRequest, call: Call): Promise<Answer>;
}

/** What all requests at one door share. */
export interface Door {
  deployment: Deployment;
  watcher: Watcher;
  host?: Host;
  /** Its client needs no token, and so may listen while there is no grant. */
  isLocal?: true;
}

export interface McpRequest {
  door: Door;
  capability: Capability;
  exchange: Exchange;
  id: Json;
  params: JsonObject;
}
