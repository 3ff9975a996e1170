import { closeSync, openSync, writeSync } from "node:fs";
import type { Site } from "../deployment/site.ts";
import { recordsIn } from "../journal/query.ts";
import { stringifyJson } from "../model/json.ts";
import { messageOf } from "../model/text.ts";
import { rfc3339 } from "../model/time.ts";
import { usageError } from "./output.ts";

const COPY_EVERY_MS = 1000;

/** Appends a run's records to a file as they are made, so that a job which is killed still leaves them. */
export class JournalFile {
  readonly #descriptor: number;
  readonly #timer: NodeJS.Timeout;
  #copiedSeq = 0;
  #following: string;
  #copying = Promise.resolve();

  constructor(
    path: string,
    private readonly site: Site,
    private readonly run: () => string,
  ) {
    try {
      this.#descriptor = openSync(path, "a", 0o600);
    } catch (error) {
      throw usageError(
        `The file for --journal cannot be opened: ${messageOf(error)}.`,
        "Name a file in a folder that exists and can be written to.",
      );
    }
    this.#following = run();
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
    // After a reset, the old run's last records come before the new run's first.
    const current = this.run();
    if (current !== this.#following) {
      await this.#copyRun(this.#following);
      this.#following = current;
      this.#copiedSeq = 0;
    }
    await this.#copyRun(current);
  }

  async #copyRun(run: string): Promise<void> {
    for await (const block of this.site.state.store.journal.blocks({ run, afterSeq: this.#copiedSeq })) {
      if (block.seq <= this.#copiedSeq) continue;
      const lines = recordsIn(block).flatMap((record) =>
        record.run === run ? `${stringifyJson({ time: rfc3339(block.timeMs), ...record })}\n` : [],
      );
      writeSync(this.#descriptor, lines.join(""));
      this.#copiedSeq = block.seq;
    }
  }
}
