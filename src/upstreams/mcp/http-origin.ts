import type { IncomingHttpHeaders } from "node:http";
import { type Dispatcher, Pool } from "undici";
import type { UrlTarget } from "../../config/launch.ts";
import { messageOf } from "../../model/text.ts";
import type { Bearer } from "../credentials/bearer.ts";
import { UpstreamFailure } from "../upstream.ts";
import type { Body } from "./http-body.ts";
import { type Environment, tooLarge } from "./transport.ts";

export interface HttpRequest {
  method: "GET" | "POST" | "DELETE";
  path: string;
  headers: Record<string, string>;
  body?: string;
  /** For a request that no other timer bounds. */
  timeoutMs?: number;
}

export interface Receiver {
  /** Returns what reads the response's body, if that is wanted. */
  head(status: number, headers: IncomingHttpHeaders): Body | undefined;
  /** Called once, unless the request is aborted. `cause` is absent if the response came whole. */
  end(cause?: UpstreamFailure): void;
}

export interface Abortable {
  abort(): void;
}

/** A failure of the network, as opposed to one that the server or Remit chose. */
export class Disconnection extends UpstreamFailure {}

export function failureFor(status: number): UpstreamFailure {
  if (status < 300) return new UpstreamFailure("unknown", "ended its response without an answer");
  return new UpstreamFailure(status < 500 ? "rejected" : "unknown", `answered with HTTP status ${status}`);
}

/** Requests to one origin, with its credentials. It follows no redirect, so they go nowhere else. */
export class HttpOrigin {
  readonly pool: Pool;
  readonly headers: Record<string, string>;

  constructor(
    { url, headers }: UrlTarget,
    readonly environment: Environment,
    readonly bearer: Bearer | undefined,
  ) {
    // The connection's own timer bounds each request.
    this.pool = new Pool(url.origin, { headersTimeout: 0, bodyTimeout: 0 });
    this.headers = {
      ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
    };
  }

  request(request: HttpRequest, receiver: Receiver): Abortable {
    return new Transfer(this, request, receiver).start();
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.destroy(), this.bearer?.settled?.()]);
  }
}

const ABORTED = new Error("aborted");

/** One request. It is sent a second time only after a 401, which says that it did not run. */
class Transfer implements Dispatcher.DispatchHandler, Abortable {
  /** Absent until the request reaches a socket. */
  #controller: Dispatcher.DispatchController | undefined;
  #body: Body | undefined;
  #token: string | undefined;
  #aborted = false;
  #challenged = false;
  #repeated = false;

  constructor(
    private readonly origin: HttpOrigin,
    private readonly request: HttpRequest,
    private readonly receiver: Receiver,
  ) {}

  /** A request that brings its own credential never falls back on the session's. */
  get #bearer(): Bearer | undefined {
    return this.request.headers.authorization === undefined ? this.origin.bearer : undefined;
  }

  start(): this {
    const bearer = this.#bearer;
    if (!bearer || bearer.isCurrent) this.#dispatch();
    else bearer.update().then(() => this.#dispatch(), this.#end.bind(this));
    return this;
  }

  abort(): void {
    this.#aborted = true;
    this.#controller?.abort(ABORTED);
  }

  #dispatch(): void {
    if (this.#aborted) return;
    const { method, path, body, timeoutMs } = this.request;
    const headers = { ...this.origin.headers, ...this.request.headers };
    this.#token = this.#bearer?.accessToken;
    if (this.#token) headers.authorization = `Bearer ${this.#token}`;
    this.origin.pool.dispatch(
      { method, path, headers, body, headersTimeout: timeoutMs, bodyTimeout: timeoutMs },
      this,
    );
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#aborted) controller.abort(ABORTED);
  }

  onResponseStart(_controller: unknown, status: number, headers: IncomingHttpHeaders): void {
    this.#challenged = status === 401 && this.#bearer !== undefined;
    if (!this.#challenged) this.#body = this.receiver.head(status, headers);
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (this.#body?.add(chunk) === false)
      controller.abort(new UpstreamFailure("unknown", tooLarge(this.origin.environment.limits)));
  }

  onResponseEnd(): void {
    this.#controller = undefined;
    if (this.#challenged) {
      this.#answerChallenge(this.origin.bearer as Bearer).catch(({ message, detail }: UpstreamFailure) =>
        // Whatever became of the refresh, the request itself has left Remit.
        this.#end(new UpstreamFailure("rejected", message, detail)),
      );
      return;
    }
    this.#body?.end?.();
    this.#end();
  }

  onResponseError(_controller: unknown, error: Error): void {
    const detail = this.origin.environment.redactor.text(messageOf(error));
    if (error instanceof UpstreamFailure) this.#end(error);
    else if (this.#controller) this.#end(new Disconnection("unknown", "dropped the connection", detail));
    else this.#end(new Disconnection("unsent", "cannot be reached", detail));
  }

  async #answerChallenge(bearer: Bearer): Promise<void> {
    if (!this.#repeated) await bearer.update(this.#token);
    if (this.#repeated || !bearer.accessToken || bearer.accessToken === this.#token) throw bearer.refused();
    this.#repeated = true;
    this.#dispatch();
  }

  #end(cause?: UpstreamFailure): void {
    if (!this.#aborted) this.receiver.end(cause);
  }
}
