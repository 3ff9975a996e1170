import { setMaxListeners } from "node:events";
import type { NoticeTarget } from "../config/notice-targets.ts";
import { messageOf } from "../model/text.ts";
import { HOUR_MS, SECOND_MS } from "../model/time.ts";
import type { Notice, OutboxStore } from "../store/store.ts";
import { slackMessage } from "./slack.ts";
import { postJson } from "./webhook.ts";

const POLL_MS = 250;
const TIMEOUT_MS = 15 * SECOND_MS;
/** With waits that triple from a second up to an hour, about a day. */
const MOST_ATTEMPTS = 32;

/** Delivers the outbox, at least once. Any running process may be the one to do it. */
export class Courier {
  readonly #timer = setInterval(() => void this.#poll().catch(this.#complain), POLL_MS).unref();
  readonly #stopping = new AbortController();
  readonly #deliveries = new Set<Promise<void>>();

  constructor(
    private readonly outbox: OutboxStore,
    private readonly targets: ReadonlyMap<string, NoticeTarget>,
    private readonly log: (line: string) => void,
  ) {
    setMaxListeners(0, this.#stopping.signal);
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#stopping.abort();
    await Promise.all(this.#deliveries);
  }

  async #poll(): Promise<void> {
    for (const notice of await this.outbox.claim([...this.targets.keys()], TIMEOUT_MS + 5 * SECOND_MS)) {
      const delivery: Promise<void> = this.#deliver(notice, notice.attempts)
        .catch(this.#complain)
        .finally(() => this.#deliveries.delete(delivery));
      this.#deliveries.add(delivery);
    }
  }

  async #deliver(notice: Notice, attempts: number): Promise<void> {
    let failure: string;
    let waitMs = Math.min(SECOND_MS * 3 ** (attempts - 1), HOUR_MS);
    let final = attempts >= MOST_ATTEMPTS;
    try {
      const { statusCode, headers, body } = await this.#post(notice);
      await body.dump();
      if (statusCode < 300) return await this.outbox.finish(notice.id);
      failure = `HTTP status ${statusCode}`;
      waitMs = Math.max(waitMs, Math.min(Number(headers["retry-after"]) * SECOND_MS || 0, HOUR_MS));
      final ||= statusCode === 410;
    } catch (error) {
      failure = messageOf(error);
    }
    this.log(
      `A notice to ${notice.target} failed (${failure}). ${final ? "It is dropped." : "It will be sent again."}`,
    );
    await this.outbox.finish(notice.id, final ? undefined : waitMs);
  }

  #post({ id, target: name, body }: Notice): ReturnType<typeof postJson> {
    const target = this.targets.get(name) as NoticeTarget;
    return postJson(target, id, target.kind === "slack" ? slackMessage(body) : body, {
      headersTimeout: TIMEOUT_MS,
      bodyTimeout: TIMEOUT_MS,
      signal: this.#stopping.signal,
    });
  }

  readonly #complain = (error: unknown): void => this.log(messageOf(error));
}
