import { IdTable } from "../../model/id-table.ts";
import { UpstreamFailure } from "../upstream.ts";
import { eventBody, isEventStream } from "./http-body.ts";
import { type Abortable, failureFor, type HttpOrigin } from "./http-origin.ts";
import { ACCEPT_MS, type Outgoing, type TransportEvents } from "./transport.ts";

/** The HTTP+SSE transport of 2024-11-05: one stream brings every message, and its first event says where to post. */
export class SseSession {
  readonly #posts = new IdTable<Abortable>();

  private constructor(
    private readonly origin: HttpOrigin,
    private readonly path: string,
    private readonly events: TransportEvents,
  ) {}

  /** Resolves to nothing if the server is not of this kind. */
  static open(origin: HttpOrigin, url: URL, events: TransportEvents): Promise<SseSession | undefined> {
    return new Promise((resolve, reject) => {
      let session: SseSession | undefined;
      const giveUp = (failure?: UpstreamFailure): void => {
        clearTimeout(timer);
        stream.abort();
        if (failure) reject(failure);
        else resolve(undefined);
      };
      const timer = setTimeout(giveUp, ACCEPT_MS);
      const begin = (endpoint: URL | null): void => {
        if (endpoint?.origin !== url.origin) {
          giveUp(new UpstreamFailure("unsent", "named an endpoint on another origin"));
          return;
        }
        clearTimeout(timer);
        session = new SseSession(origin, endpoint.pathname + endpoint.search, events);
        resolve(session);
      };
      const body = eventBody(origin.environment.limits.result_bytes, {}, ({ event = "message", data }) => {
        if (session && event === "message") events.message(data);
        else if (!session && event === "endpoint") begin(URL.parse(data, url.href));
      });
      const stream = origin.request(
        { method: "GET", path: url.pathname + url.search, headers: { accept: "text/event-stream" } },
        {
          head: (status, headers) => (status === 200 && isEventStream(headers) ? body : undefined),
          end(cause) {
            if (session) events.closed(cause ?? new UpstreamFailure("unknown", "ended its session"));
            else giveUp(cause);
          },
        },
      );
    });
  }

  send({ text, id, headers }: Outgoing, done?: () => void): void {
    let status = 0;
    const post = this.origin.request(
      { method: "POST", path: this.path, headers, body: text, timeoutMs: id === undefined ? ACCEPT_MS : 0 },
      {
        head(statusCode) {
          status = statusCode;
          return undefined;
        },
        end: (cause) => {
          done?.();
          if (id === undefined) return;
          this.#posts.take(id);
          if (cause || status >= 300) this.events.failed(id, cause ?? failureFor(status));
          if (status === 404) this.events.closed(new UpstreamFailure("unknown", "ended its session"));
        },
      },
    );
    if (id !== undefined) this.#posts.set(id, post);
  }

  abandon(id: number): void {
    this.#posts.take(id)?.abort();
  }
}
