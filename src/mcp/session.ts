import type { Client } from "../gateway/call.ts";
import type { Capability } from "../gateway/capability.ts";
import { IdTable } from "../model/id-table.ts";
import { newId } from "../model/ids.ts";
import { asObject, type Json, type JsonObject } from "../model/json.ts";
import { META, RPC_ERROR } from "../model/protocol.ts";
import { MINUTE_MS } from "../model/time.ts";
import { Cancellation, errorReply, type Reply } from "../upstreams/caller.ts";

/** Writes a message to the client. False if that way is closed. */
export type Outlet = (message: JsonObject) => boolean;

const ANSWER_WITHIN_MS = 15 * MINUTE_MS;

/** The id 1 and the id "1" are different requests. */
function keyOf(id: Json | undefined): number | string {
  return typeof id === "number" ? id : `:${id}`;
}

/** What Remit knows about one client between its requests. It holds no authority: each request brings its own. */
export class Session {
  capabilities: JsonObject = {};
  logLevel: string | undefined;
  /** A stateless client's latest answer to `roots/list`. */
  roots: JsonObject | undefined;
  /** For messages that belong to no request. */
  outlet: Outlet | undefined;
  readonly subscriptions = new Map<string, Cancellation>();
  readonly #inFlight = new IdTable<Cancellation>();
  readonly #asked = new Map<Json | undefined, (reply: Reply) => void>();

  constructor(public capability: Capability) {}

  begin(id: Json, cancellation: Cancellation): void {
    this.#inFlight.set(keyOf(id), cancellation);
  }

  finish(id: Json): void {
    this.#inFlight.take(keyOf(id));
  }

  cancel(id: Json | undefined): void {
    this.#inFlight.get(keyOf(id))?.cancel();
  }

  /** Sends the client a request, and waits for its response. */
  ask(send: Outlet, method: string, params: JsonObject, cancellation: Cancellation): Promise<Reply> {
    const id = newId("msg");
    return new Promise((resolve) => {
      const withdraw = (why: string): void => {
        if (this.#asked.has(id)) send({ method: "notifications/cancelled", params: { requestId: id } });
        this.answer(id, errorReply(RPC_ERROR.internal, why));
      };
      const timer = setTimeout(withdraw, ANSWER_WITHIN_MS, "The client did not answer.").unref();
      this.#asked.set(id, (reply) => {
        clearTimeout(timer);
        resolve(reply);
      });
      cancellation.onCancel = () => withdraw("The request was withdrawn.");
      if (!send({ id, method, params }))
        this.answer(id, errorReply(RPC_ERROR.internal, "The client has no open stream."));
    });
  }

  answer(id: Json | undefined, reply: Reply): void {
    this.#asked.get(id)?.(reply);
    this.#asked.delete(id);
  }

  /** Calls in progress go on: only their caller can cancel them. */
  close(): void {
    for (const subscription of this.subscriptions.values()) subscription.cancel();
    for (const id of this.#asked.keys())
      this.answer(id, errorReply(RPC_ERROR.internal, "The client has gone."));
    this.outlet = undefined;
  }
}

/** One request of a client. What is said about it goes with its response or, after that, to the session's outlet. */
export class Exchange implements Client {
  readonly cancellation = new Cancellation();
  readonly stateless: boolean;
  pause: (() => void) | undefined;

  /** `envelope` is the request's `_meta`, in the stateless revision. */
  constructor(
    readonly session: Session,
    public outlet: Outlet | undefined,
    readonly envelope: JsonObject | undefined,
  ) {
    this.stateless = envelope !== undefined;
  }

  get capability(): Capability {
    return this.session.capability;
  }

  get capabilities(): JsonObject {
    return this.envelope ? asObject(this.envelope[META.clientCapabilities]) : this.session.capabilities;
  }

  get roots(): JsonObject | undefined {
    return this.session.roots;
  }

  get logLevel(): string | undefined {
    const level = this.envelope ? this.envelope[META.logLevel] : this.session.logLevel;
    return typeof level === "string" ? level : undefined;
  }

  notify(method: string, params: JsonObject): void {
    this.#send({ method, params });
  }

  ask(method: string, params: JsonObject, cancellation: Cancellation): Promise<Reply> {
    return this.session.ask((message) => this.#send(message), method, params, cancellation);
  }

  #send(message: JsonObject): boolean {
    return this.outlet?.(message) || (!this.stateless && (this.session.outlet?.(message) ?? false));
  }
}
