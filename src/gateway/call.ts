import type { Json, JsonObject } from "../model/json.ts";
import type { Permit } from "../model/scope.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Caller, Reply } from "../upstreams/caller.ts";
import type { Capability } from "./capability.ts";
import type { Ticket } from "./ticket.ts";

/** A door's end of a request. */
export interface Client extends Caller {
  /** Its answer to `roots/list`, where it gave one in advance. */
  readonly roots?: JsonObject;
  /** The newest that the client has shown, which may be newer than the request's. */
  readonly capability: Capability;
}

/** Anything that a caller or a server asks for: a tool, a resource, a prompt, or a server's request to a client. */
export interface Call {
  /** As the caller named it. */
  name: string;
  /** What that name stands for, if anything. */
  tool: Tool | undefined;
  /** Absent for a request that is about an earlier call or a name, and passes no arguments. */
  args?: Json;
  meta?: JsonObject;
  /** Where it is not the usual one for the tool's kind. */
  method?: string;
  /** The request's other members that go upstream. */
  more?: JsonObject;
  /** The decision of the call that this one is about. */
  continues?: string;
  /** Stands in for an upstream, where Remit or the client is what answers. */
  serve?(ticket: Ticket, decision: string): Promise<Reply>;
  /** Has the last word before admission. Throws a refusal. */
  vet?(ticket: Ticket): void;
  /** For Remit's own tool, which no grant lists. */
  permit?: Permit;
  /** What makes two calls the same plan, where that is less than all the arguments. */
  identity?: JsonObject;
}
