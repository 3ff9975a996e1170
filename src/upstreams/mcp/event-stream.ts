import type { UpstreamFailure } from "../upstream.ts";
import { eventBody, isEventStream, type Position } from "./http-body.ts";
import { type Abortable, Disconnection, failureFor, type HttpOrigin } from "./http-origin.ts";

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 30_000;
/** 409: the server has not yet noticed that the last stream is gone. */
const PASSING_STATUSES = new Set([408, 409, 429]);

export interface StreamOptions {
  path: string;
  headers: Record<string, string>;
  /** Where an earlier response broke off. */
  resumes?: Position;
  /** How many attempts in a row may fail. */
  mostFailures: number;
  message(text: string): void;
  /** The stream will not come back. `status` is that of the last attempt, and 0 if there was none. */
  ended(failure: UpstreamFailure, status: number, everOpened: boolean): void;
}

/** A GET stream of events that picks up where it broke off. A GET runs nothing, so it is safe to repeat. */
export class EventStream implements Abortable {
  readonly #position: Position;
  #transfer: Abortable | undefined;
  #timer: NodeJS.Timeout | undefined;
  #failures = 0;
  #quietAttempts = 0;
  #everOpened = false;

  constructor(
    private readonly origin: HttpOrigin,
    private readonly options: StreamOptions,
  ) {
    this.#position = options.resumes ?? {};
    if (options.resumes) this.#openLater();
    else this.#open();
  }

  abort(): void {
    clearTimeout(this.#timer);
    this.#transfer?.abort();
  }

  #open(): void {
    const { path, message, ended, mostFailures } = this.options;
    const headers: Record<string, string> = { ...this.options.headers, accept: "text/event-stream" };
    if (this.#position.lastEventId) headers["last-event-id"] = this.#position.lastEventId;
    const startedAt = Date.now();
    let status = 0;
    let opened = false;
    this.#transfer = this.origin.request(
      { method: "GET", path, headers },
      {
        head: (statusCode, responseHeaders) => {
          status = statusCode;
          opened = status === 200 && isEventStream(responseHeaders);
          if (!opened) return undefined;
          this.#everOpened = true;
          return eventBody(this.origin.environment.limits.result_bytes, this.#position, ({ data }) => {
            this.#quietAttempts = 0;
            message(data);
          });
        },
        end: (cause) => {
          const mayPass = cause
            ? cause instanceof Disconnection || cause.delivery === "unsent"
            : opened || status >= 500 || PASSING_STATUSES.has(status);
          this.#failures = opened ? 0 : this.#failures + 1;
          if (Date.now() - startedAt > LONGEST_WAIT_MS) this.#quietAttempts = 0;
          if (mayPass && this.#failures < mostFailures) this.#openLater();
          else ended(cause ?? failureFor(status), status, this.#everOpened);
        },
      },
    );
  }

  #openLater(): void {
    const backOffMs = Math.min(FIRST_WAIT_MS * 2 ** this.#quietAttempts++, LONGEST_WAIT_MS);
    // A longer wait would overflow the timer, which then fires at once.
    const askedMs = Math.min(this.#position.retryMs ?? 0, 2 ** 31 - 1);
    const waitMs = askedMs > 0 && this.#failures === 0 ? askedMs : Math.max(askedMs, backOffMs);
    this.#timer = setTimeout(() => this.#open(), waitMs);
  }
}
