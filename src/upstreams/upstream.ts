/** What the pipeline needs from whatever runs a tool. */

import type { Launch } from "../config/launch.ts";
import type { Actor } from "../model/grant.ts";
import type { JsonObject } from "../model/json.ts";
import type { Permit } from "../model/scope.ts";
import type { Caller, Reply } from "./caller.ts";

/**
 * - `unsent`: no byte of the call left Remit.
 * - `rejected`: the server turned the request away at its door.
 * - `unknown`: it may have run.
 */
export type Delivery = "unsent" | "rejected" | "unknown";

/** The message completes "the server …", and holds no secret. */
export class UpstreamFailure extends Error {
  constructor(
    readonly delivery: Delivery,
    message: string,
    /** For the operator only, such as the end of the server's log. */
    readonly detail?: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }

  describe(server: string): string {
    return `The server ${server} ${this.message}.${this.detail ? ` ${this.detail}` : ""}`;
  }
}

/** Tool definitions by the server's own names. */
export type Definitions = ReadonlyMap<string, JsonObject>;

/** A way to a server, held open until `release`. */
export interface Channel {
  readonly definitions: Definitions;
  /** Whether the server is spoken to in the stateless revision. */
  readonly stateless: boolean;
  /** Whether the server holds its results to the permit's `rows` and `bytes` itself. */
  readonly capsResults?: boolean;
  /** `headers` go with this request alone, where the server is reached over HTTP. */
  request(
    method: string,
    params: JsonObject,
    caller: Caller,
    headers?: Record<string, string>,
    permit?: Permit,
  ): Promise<Reply>;
  release(): void;
}

export interface Holder extends Actor {
  run: string;
}

export interface Upstream {
  /** A channel that is ready now, if there is one. */
  held(holder: Holder, caller: Caller): Channel | undefined;
  /** Connects if need be. Without a holder, the channel serves only to read definitions. */
  open(holder?: Holder, caller?: Caller): Promise<Channel>;
  /** Tells the connections that serve only this client that its roots have changed. */
  rootsChanged?(session: object): void;
  /** Takes new credentials for the same place. */
  relaunch?(launch: Launch): void;
  /** For one whose connections are in no shared pool. */
  close?(): Promise<void>;
  /** What the server offered when it was last asked. */
  readonly lastSeen: Definitions | undefined;
}
