import { closeSync, openSync, writeSync } from "node:fs";
import type { Site } from "../deployment/site.ts";
import { recordsIn } from "../journal/query.ts";
import { stringifyJson } from "../model/json.ts";
import { messageOf } from "../model/text.ts";
import { rfc3339 } from "../model/time.ts";

const COPY_EVERY_MS = 1000;

/** Appends a run's records to a file as they are made, so that a job which is killed still leaves them. */
export class JournalFile {
  readonly #descriptor: number;
  readonly #timer: NodeJS.Timeout;
  #copied = { seq: 0, timeMs: 0 };
  #copying = Promise.resolve();

  constructor(
    path: string,
    private readonly site: Site,
    private readonly run: () => string,
  ) {
    this.#descriptor = openSync(path, "a", 0o600);
    this.#timer = setInterval(() => this.#queueCopy(), COPY_EVERY_MS).unref();
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#queueCopy();
    closeSync(this.#descriptor);
  }

  #queueCopy(): Promise<void> {
    this.#copying = this.#copying
      .then(() => this.#copy())
      .catch((error: unknown) => this.site.log(messageOf(error)));
    return this.#copying;
  }

  async #copy(): Promise<void> {
    const run = this.run();
    for await (const block of this.site.state.store.journal.blocks({ run, sinceMs: this.#copied.timeMs })) {
      if (block.seq <= this.#copied.seq) continue;
      const lines = recordsIn(block).flatMap((record) =>
        record.run === run ? `${stringifyJson({ time: rfc3339(block.timeMs), ...record })}\n` : [],
      );
      writeSync(this.#descriptor, lines.join(""));
      this.#copied = block;
    }
  }
}
