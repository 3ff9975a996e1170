import { UpstreamFailure } from "../upstream.ts";

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 30_000;
/** A connection that lasts this long was no part of a crash loop. */
const STABLE_MS = 10_000;

/** The first failure is retried at once; each further one in a row doubles the wait. */
export class BackOff {
  #failures = 0;
  #last: UpstreamFailure | undefined;
  #retryAt = 0;

  /** Throws the last failure again while it is too early for another start. */
  check(): void {
    const waitMs = this.#retryAt - Date.now();
    if (waitMs > 0 && this.#last)
      throw new UpstreamFailure("unsent", this.#last.message, this.#last.detail, waitMs);
  }

  fail(failure: UpstreamFailure, livedMs: number): void {
    const inARow = livedMs < STABLE_MS && Date.now() - this.#retryAt < STABLE_MS + livedMs;
    this.#failures = inARow ? this.#failures + 1 : 0;
    this.#last = failure;
    this.#retryAt =
      Date.now() + (inARow ? Math.min(FIRST_WAIT_MS * 2 ** (this.#failures - 1), LONGEST_WAIT_MS) : 0);
  }
}
