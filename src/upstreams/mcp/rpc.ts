/** JSON-RPC with one server. Requests go out under Remit's own ids, so that callers can never collide. */

import { IdTable } from "../../model/id-table.ts";
import {
  asObject,
  isObject,
  type Json,
  JsonDepthError,
  type JsonObject,
  listOf,
  parseJson,
  stringifyJson,
} from "../../model/json.ts";
import { RPC_ERROR } from "../../model/protocol.ts";
import { describeDuration, MINUTE_MS } from "../../model/time.ts";
import { type Caller, type Cancellation, errorReply, type Reply } from "../caller.ts";
import { UpstreamFailure } from "../upstream.ts";
import type { Suspects } from "./backchannel.ts";
import type { Environment, Transport, TransportEvents } from "./transport.ts";

interface Pending {
  resolve(reply: Reply): void;
  reject(failure: UpstreamFailure): void;
  timer: NodeJS.Timeout;
  caller: Caller | undefined;
  progressToken: Json | undefined;
}

export interface RequestOptions {
  /** Progress starts the wait anew. */
  timeoutMs: number;
  headers: Record<string, string>;
  caller?: Caller;
  cancellation?: Cancellation;
}

export interface RpcEvents {
  /** Resolves to nothing if the server withdrew its request. */
  request(id: Json, method: string, params: JsonObject, suspects: Suspects): Promise<Reply | undefined>;
  notification(method: string, params: JsonObject, suspects: Suspects): void;
  closed(failure: UpstreamFailure): void;
}

/** Remit itself ended the connection. */
export const STOPPED = new UpstreamFailure("unknown", "was stopped");

const ABANDONED_MS = 2 * MINUTE_MS;

export class Rpc {
  readonly #transport: Transport;
  readonly #pending = new IdTable<Pending>();
  /** A server may work on at a call that was cancelled or timed out. What it then says must not go to a bystander. */
  readonly #abandoned = new Map<number, Caller>();
  #lastId = 0;
  #asking = 0;
  #failure: UpstreamFailure | undefined;
  #closing: Promise<void> | undefined;
  /** Sent with notifications and responses. */
  headers: Record<string, string> = {};

  constructor(
    connect: (events: TransportEvents) => Transport,
    private readonly environment: Environment,
    private readonly events: RpcEvents,
  ) {
    this.#transport = connect({
      message: (text, about) => this.#receive(text, about),
      paused: (id) => this.#pending.get(id)?.caller?.pause?.(),
      failed: (id, failure) => this.#take(id)?.reject(failure),
      closed: (failure) => void this.close(failure),
    });
  }

  request(
    method: string,
    params: JsonObject,
    { timeoutMs, headers, caller, cancellation }: RequestOptions,
  ): Promise<Reply> {
    if (this.#failure)
      return Promise.reject(new UpstreamFailure("unsent", this.#failure.message, this.#failure.detail));
    if (cancellation?.cancelled)
      return Promise.reject(new UpstreamFailure("unsent", "was not asked: the call was cancelled"));
    const id = ++this.#lastId;
    const meta = asObject(params._meta);
    const { progressToken } = meta;
    const sent = progressToken === undefined ? params : { ...params, _meta: { ...meta, progressToken: id } };
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.#onSilence(id, timeoutMs), timeoutMs);
      this.#pending.set(id, { resolve, reject, timer, caller, progressToken });
      if (cancellation) cancellation.onCancel = () => this.#giveUp(id, "was told that the call is cancelled");
      this.#transport.send({
        id,
        headers,
        text: stringifyJson({ jsonrpc: "2.0", id, method, params: sent }),
      });
    });
  }

  notify(method: string, params?: JsonObject): Promise<void> {
    return this.#send({ method, params });
  }

  listen(): void {
    this.#transport.listen?.(this.headers);
  }

  close(failure = STOPPED): Promise<void> {
    if (!this.#failure) {
      this.#failure = failure;
      for (const id of this.#pending.ids()) this.#take(id)?.reject(failure);
      this.#closing = this.#transport.close();
      this.events.closed(failure);
    }
    return this.#closing as Promise<void>;
  }

  #send(message: JsonObject): Promise<void> {
    if (this.#failure) return Promise.resolve();
    const text = stringifyJson({ jsonrpc: "2.0", ...message });
    return new Promise((resolve) => this.#transport.send({ text, headers: this.headers }, resolve));
  }

  #take(id: number): Pending | undefined {
    const pending = this.#pending.take(id);
    clearTimeout(pending?.timer);
    return pending;
  }

  #onSilence(id: number, timeoutMs: number): void {
    // A server that waits for a person's answer is not hanging.
    if (this.#asking > 0) this.#pending.get(id)?.timer.refresh();
    else this.#giveUp(id, `did not answer within ${describeDuration(timeoutMs)}`);
  }

  #giveUp(id: number, why: string): void {
    const pending = this.#take(id);
    if (!pending) return;
    if (pending.caller) {
      this.#abandoned.set(id, pending.caller);
      setTimeout(() => this.#abandoned.delete(id), ABANDONED_MS).unref();
    }
    void this.notify("notifications/cancelled", { requestId: id });
    this.#transport.abandon?.(id);
    pending.reject(new UpstreamFailure("unknown", why));
  }

  #receive(text: string, about: number | undefined): void {
    let parsed: Json;
    try {
      parsed = parseJson(text, this.environment.limits.json_depth);
    } catch (error) {
      // Anything else is a stray line, which servers often print.
      if (error instanceof JsonDepthError)
        void this.close(new UpstreamFailure("unknown", `sent a message whose ${error.message.slice(0, -1)}`));
      return;
    }
    for (const message of listOf(parsed)) if (isObject(message)) this.#dispatch(message, about);
  }

  /** All that a server says passes here, so this is where secrets are removed. */
  #dispatch({ id, method, params, result, error }: JsonObject, about: number | undefined): void {
    const { redactor } = this.environment;
    if (typeof method === "string") {
      if (id === undefined) this.#onNotification(method, redactor.json(asObject(params)), about);
      else void this.#onRequest(id, method, redactor.json(asObject(params)), about);
    } else if (isObject(result) || isObject(error)) {
      const answered = about ?? Number(id);
      this.#transport.settle?.(answered);
      this.#abandoned.delete(answered);
      this.#take(answered)?.resolve(
        isObject(result) ? { result: redactor.json(result) } : { error: redactor.json(asObject(error)) },
      );
    }
  }

  #suspects(about: number | undefined): Suspects {
    return (about === undefined ? [...this.#abandoned.keys(), ...this.#pending.ids()] : [about]).flatMap(
      (id) => this.#pending.get(id)?.caller ?? this.#abandoned.get(id) ?? [],
    );
  }

  async #onRequest(id: Json, method: string, params: JsonObject, about: number | undefined): Promise<void> {
    this.#asking++;
    const reply = await this.events
      .request(id, method, params, this.#suspects(about))
      .catch(() => errorReply(RPC_ERROR.internal, "Internal error."));
    this.#asking--;
    if (reply) await this.#send({ id, ...reply });
  }

  #onNotification(method: string, params: JsonObject, about: number | undefined): void {
    if (method !== "notifications/progress") {
      this.events.notification(method, params, this.#suspects(about));
      return;
    }
    const pending = this.#pending.get(Number(params.progressToken));
    if (pending?.progressToken === undefined) return;
    pending.timer.refresh();
    pending.caller?.notify(method, { ...params, progressToken: pending.progressToken });
  }
}
