import type { IncomingHttpHeaders } from "node:http";
import { StringDecoder } from "node:string_decoder";
import { createParser } from "eventsource-parser";
import { type Dispatcher, Pool } from "undici";
import type { UrlTarget } from "../../config/launch.ts";
import { UpstreamFailure } from "../upstream.ts";
import { IdTable } from "./id-table.ts";
import {
  type Environment,
  type Outgoing,
  type Transport,
  type TransportEvents,
  tooLarge,
} from "./transport.ts";

const ABANDONED = new Error("abandoned");

/** Streamable HTTP. It follows no redirect, so the credentials go to this origin alone. */
export class HttpTransport implements Transport {
  readonly #pool: Pool;
  readonly #path: string;
  readonly #headers: Record<string, string>;
  /** Requests that are awaited. One that has no controller yet has not reached a socket. */
  readonly #awaited = new IdTable<{ controller?: Dispatcher.DispatchController }>();

  constructor(
    { url, headers }: UrlTarget,
    private readonly environment: Environment,
    private readonly events: TransportEvents,
  ) {
    // The connection's own timer bounds each request.
    this.#pool = new Pool(url.origin, { headersTimeout: 0, bodyTimeout: 0 });
    this.#path = url.pathname + url.search;
    this.#headers = {
      ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
    };
  }

  send({ text, id, headers }: Outgoing, done?: () => void): void {
    const { limits, redactor } = this.environment;
    let started = false;
    let status = 0;
    let body: Body | undefined;
    const finish = (failure: () => UpstreamFailure): void => {
      done?.();
      if (id !== undefined && this.#awaited.take(id)) this.events.failed(id, failure());
    };
    if (id !== undefined) this.#awaited.set(id, {});

    this.#pool.dispatch(
      { method: "POST", path: this.#path, headers: { ...this.#headers, ...headers }, body: text },
      {
        onRequestStart: (controller) => {
          started = true;
          if (id === undefined) return;
          if (this.#awaited.get(id)) this.#awaited.set(id, { controller });
          else controller.abort(ABANDONED);
        },
        onResponseStart: (_controller, statusCode, responseHeaders) => {
          status = statusCode;
          const session = responseHeaders["mcp-session-id"];
          if (typeof session === "string") this.#headers["mcp-session-id"] ??= session;
          const carriesReply = status < 300 || status === 400 || status === 404;
          if (carriesReply && !this.#lostSession(status)) {
            body = bodyFor(responseHeaders, limits.result_bytes, (message) =>
              this.events.message(message, id),
            );
          }
        },
        onResponseData: (controller, chunk) => {
          if (body?.add(chunk) === false) controller.abort(new UpstreamFailure("unknown", tooLarge(limits)));
        },
        onResponseEnd: () => {
          body?.end();
          finish(() => failureFor(status));
          if (this.#lostSession(status))
            this.events.closed(new UpstreamFailure("unknown", "ended its session"));
        },
        onResponseError: (_controller, error) => {
          const [delivery, message] = started
            ? (["unknown", "dropped the connection"] as const)
            : (["unsent", "cannot be reached"] as const);
          finish(() =>
            error instanceof UpstreamFailure
              ? error
              : new UpstreamFailure(delivery, message, redactor.text(error.message)),
          );
        },
      },
    );
  }

  #lostSession(status: number): boolean {
    // The specification says 404; servers modelled on the SDK's examples say 400.
    return (status === 404 || status === 400) && "mcp-session-id" in this.#headers;
  }

  settle(id: number): void {
    this.#awaited.take(id);
  }

  abandon(id: number): void {
    this.#awaited.take(id)?.controller?.abort(ABANDONED);
  }

  async close(): Promise<void> {
    if ("mcp-session-id" in this.#headers) {
      const request = {
        method: "DELETE",
        path: this.#path,
        headers: this.#headers,
        signal: AbortSignal.timeout(1000),
      };
      // A server need not support this, and ends idle sessions by itself.
      await this.#pool.request(request).catch(() => {});
    }
    await this.#pool.destroy();
  }
}

function failureFor(status: number): UpstreamFailure {
  if (status < 300) return new UpstreamFailure("unknown", "ended its response without an answer");
  return new UpstreamFailure(status < 500 ? "rejected" : "unknown", `answered with HTTP status ${status}`);
}

interface Body {
  /** False once a message has passed the limit. */
  add(chunk: Buffer): boolean;
  end(): void;
}

function bodyFor(headers: IncomingHttpHeaders, maxBytes: number, onMessage: (text: string) => void): Body {
  let bytes = 0;
  if (!headers["content-type"]?.startsWith("text/event-stream")) {
    const chunks: Buffer[] = [];
    return {
      add(chunk) {
        chunks.push(chunk);
        bytes += chunk.length;
        return bytes <= maxBytes;
      },
      end: () => onMessage(Buffer.concat(chunks).toString()),
    };
  }
  const decoder = new StringDecoder();
  const parser = createParser({
    onEvent({ data }) {
      bytes = 0;
      onMessage(data);
    },
  });
  return {
    add(chunk) {
      bytes += chunk.length;
      if (bytes > maxBytes) return false;
      parser.feed(decoder.write(chunk));
      return true;
    },
    end() {},
  };
}
