import type { JsonObject } from "../model/json.ts";

export type Reply = { result: JsonObject; error?: undefined } | { error: JsonObject; result?: undefined };

/** Lighter than an AbortController, which costs a tenth of a call. */
export class Cancellation {
  cancelled = false;
  onCancel: (() => void) | undefined;

  cancel(): void {
    if (this.cancelled) return;
    this.cancelled = true;
    this.onCancel?.();
  }
}

/** The other end of one request: how it speaks, and the way back to it. That way stays open after the answer. */
export interface Caller {
  /** The same object for every request of one client. */
  readonly session: object;
  readonly cancellation: Cancellation;
  /** Whether it speaks the revision in which each request describes itself. */
  readonly stateless: boolean;
  readonly capabilities: JsonObject;
  readonly logLevel: string | undefined;
  notify(method: string, params: JsonObject): void;
  /** The server holds no connection open for this request, so none need be held to the caller. */
  pause?(): void;
  /** Calls `send` if the call may go on to `url`. Otherwise it throws a refusal. */
  redirect?<Answer>(url: string, send: () => Promise<Answer>): Promise<Answer>;
  /** Puts a server's request to it. */
  ask(method: string, params: JsonObject, cancellation: Cancellation): Promise<Reply>;
}

export function errorReply(code: number, message: string): Reply {
  return { error: { code, message } };
}
