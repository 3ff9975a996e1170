import type { UrlTarget } from "../../config/launch.ts";
import { IdTable } from "../../model/id-table.ts";
import { asObject, isObject, type JsonObject, parseJson } from "../../model/json.ts";
import type { Bearer } from "../credentials/bearer.ts";
import { UpstreamFailure } from "../upstream.ts";
import { EventStream } from "./event-stream.ts";
import { eventBody, isEventStream, type Position, wholeBody } from "./http-body.ts";
import { type Abortable, Disconnection, failureFor, HttpOrigin } from "./http-origin.ts";
import { SseSession } from "./http-sse.ts";
import {
  ACCEPT_MS,
  type Environment,
  type Outgoing,
  type Transport,
  type TransportEvents,
} from "./transport.ts";

const SESSION = "mcp-session-id";
const MOST_FAILED_RESUMPTIONS = 3;
const FAREWELL_MS = 1000;
/** These may carry an error for the request, end a session, or come from an HTTP+SSE server. */
const TELLING_STATUSES = new Set([400, 404, 405]);

/** Streamable HTTP, or HTTP+SSE where the server turns out to speak only that. */
export class HttpTransport implements Transport {
  readonly #origin: HttpOrigin;
  readonly #url: URL;
  readonly #path: string;
  /** For each request without a reply, the response or resumed stream that should bring it. */
  readonly #awaited = new IdTable<Abortable>();
  #listening: EventStream | undefined;
  #isStreamable = false;
  #sse: SseSession | undefined;
  #closed = false;

  constructor(
    target: UrlTarget,
    private readonly environment: Environment,
    private readonly events: TransportEvents,
    bearer?: Bearer,
  ) {
    this.#origin = new HttpOrigin(target, environment, bearer);
    this.#url = target.url;
    this.#path = target.url.pathname + target.url.search;
  }

  send(message: Outgoing, done?: () => void): void {
    if (this.#sse) this.#sse.send(message, done);
    else this.#post(message, done);
  }

  #post(message: Outgoing, done?: () => void): void {
    const { text, id, headers } = message;
    const maxBytes = this.environment.limits.result_bytes;
    let status = 0;
    let rejection = "";
    let position: Position | undefined;
    const transfer = this.#origin.request(
      { method: "POST", path: this.#path, headers, body: text, timeoutMs: id === undefined ? ACCEPT_MS : 0 },
      {
        head: (statusCode, responseHeaders) => {
          status = statusCode;
          if (status >= 300) {
            return wholeBody(maxBytes, (body) => {
              rejection = body;
            });
          }
          this.#isStreamable = true;
          const session = responseHeaders[SESSION];
          if (typeof session === "string") this.#origin.headers[SESSION] ??= session;
          if (!isEventStream(responseHeaders))
            return wholeBody(maxBytes, (body) => this.events.message(body, id));
          position = {};
          return eventBody(maxBytes, position, ({ data }) => this.events.message(data, id));
        },
        end: (cause) => {
          done?.();
          if (id === undefined || !this.#awaited.get(id)) return;
          if (position?.lastEventId && !cause) this.events.paused(id);
          if (position?.lastEventId && (!cause || cause instanceof Disconnection))
            this.#resume(id, headers, position);
          else if (!cause && TELLING_STATUSES.has(status)) this.#onRejection(id, message, status, rejection);
          else this.#fail(id, cause ?? failureFor(status));
        },
      },
    );
    if (id !== undefined) this.#awaited.set(id, transfer);
  }

  #onRejection(id: number, message: Outgoing, status: number, body: string): void {
    const answer = errorResponseIn(body, this.environment.limits.json_depth);
    if (SESSION in this.#origin.headers && meansLostSession(status, answer, id)) {
      this.#fail(id, failureFor(status));
      this.#loseSession();
    } else if (answer) this.events.message(body, id);
    else if (this.#isStreamable) this.#fail(id, failureFor(status));
    else void this.#trySse(id, message, failureFor(status));
  }

  /** The server turned the opening request away unread, so it may be sent again the old way. */
  async #trySse(id: number, message: Outgoing, failure: UpstreamFailure): Promise<void> {
    try {
      this.#sse ??= await SseSession.open(this.#origin, this.#url, this.events);
      if (!this.#sse) throw failure;
      if (this.#awaited.take(id)) this.#sse.send(message);
    } catch (error) {
      this.#fail(id, error as UpstreamFailure);
    }
  }

  #resume(id: number, headers: Record<string, string>, position: Position): void {
    const stream = new EventStream(this.#origin, {
      path: this.#path,
      headers,
      resumes: position,
      mostFailures: MOST_FAILED_RESUMPTIONS,
      message: (text) => this.events.message(text, id),
      // However the GET failed, the request itself was taken.
      ended: ({ message }) =>
        this.#fail(id, new UpstreamFailure("unknown", `broke off its response, and then ${message}`)),
    });
    this.#awaited.set(id, stream);
  }

  listen(headers: Record<string, string>): void {
    if (this.#sse || this.#closed) return;
    this.#listening ??= new EventStream(this.#origin, {
      path: this.#path,
      headers,
      mostFailures: Number.POSITIVE_INFINITY,
      message: (text) => this.events.message(text),
      // The stream is optional, and a server without one may say so with any status.
      ended: (_failure, status, everOpened) => {
        if (everOpened && status === 404) this.#loseSession();
      },
    });
  }

  #loseSession(): void {
    delete this.#origin.headers[SESSION];
    this.events.closed(new UpstreamFailure("unknown", "ended its session"));
  }

  #fail(id: number, failure: UpstreamFailure): void {
    if (this.#awaited.take(id)) this.events.failed(id, failure);
  }

  settle(id: number): void {
    const source = this.#awaited.take(id);
    // A POST's response is left to end, so that its socket can be used again.
    if (source instanceof EventStream) source.abort();
  }

  abandon(id: number): void {
    this.#awaited.take(id)?.abort();
    this.#sse?.abandon(id);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#listening?.abort();
    for (const id of this.#awaited.ids()) this.abandon(id);
    if (SESSION in this.#origin.headers) {
      // A server need not support this, and ends idle sessions by itself.
      await new Promise((end) => {
        setTimeout(end, FAREWELL_MS).unref();
        this.#origin.request(
          { method: "DELETE", path: this.#path, headers: {} },
          { head: () => undefined, end },
        );
      });
    }
    await this.#origin.close();
  }
}

function errorResponseIn(body: string, maxDepth: number): JsonObject | undefined {
  try {
    const message = asObject(parseJson(body, maxDepth));
    return message.jsonrpc === "2.0" && isObject(message.error) ? message : undefined;
  } catch {
    return undefined;
  }
}

/** The specification says 404. Servers modelled on the SDK's examples say 400, some under the request's id. */
function meansLostSession(status: number, answer: JsonObject | undefined, id: number): boolean {
  if (status !== 400) return status === 404;
  const { code, message } = asObject(answer?.error);
  return answer?.id !== id || (code === -32000 && /session/i.test(String(message)));
}
