import type { Limits } from "../../model/limits.ts";
import type { Redactor } from "../../model/secrets.ts";
import type { Resolver } from "../http/addresses.ts";
import type { Vault } from "../oauth/vault.ts";
import type { UpstreamFailure } from "../upstream.ts";

/** How long a server gets to take a message that has no reply, and so no time-out of its own. */
export const ACCEPT_MS = 10_000;

export interface Outgoing {
  text: string;
  /** Present for a request. */
  id?: number;
  headers: Record<string, string>;
}

/** Carries JSON-RPC text, and never resends what may have run. */
export interface Transport {
  /** Calls `done` when the server has taken the message, or has had its chance to. */
  send(message: Outgoing, done?: () => void): void;
  /** After a handshake: starts to hear what the server says outside any request. */
  listen?(headers: Record<string, string>): void;
  /** The request has its reply. */
  settle?(id: number): void;
  /** Stops waiting for the reply to a request. */
  abandon?(id: number): void;
  close(): Promise<void>;
}

export interface TransportEvents {
  /** `about` is the request whose response carried the message, where the transport can tell. */
  message(text: string, about?: number): void;
  /** The server closed this request's connection on purpose, and expects to be polled for the rest. */
  paused(id: number): void;
  /** No reply to this request will come. */
  failed(id: number, failure: UpstreamFailure): void;
  closed(failure: UpstreamFailure): void;
}

export interface Environment {
  limits: Limits;
  redactor: Redactor;
  /** Where logins are kept. Without it, none is used. */
  vault?: Vault;
  /** The token with which a run's user proved who they are, while it is valid. */
  userTokenOf?(run: string): Promise<string | undefined>;
  /** Finds the addresses of `http` and `fetch` servers' hosts. Default: the system's. */
  resolver?: Resolver;
  /** Takes a line for the operator. */
  log(line: string): void;
}

export function tooLarge({ result_bytes }: Limits): string {
  return `sent a message of more than ${result_bytes} bytes (limits.result_bytes)`;
}
