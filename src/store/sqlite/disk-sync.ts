import { closeSync, fdatasync, openSync } from "node:fs";
import { promisify } from "node:util";
import { messageOf } from "../../model/text.ts";
import { StoreError } from "../store.ts";

const syncData = promisify(fdatasync);

/**
 * Does what `synchronous = FULL` would, which is to sync the write-ahead log after a commit, but off the
 * main thread and only for the commits that need it. SQLite holds no lock on the log file, so a second
 * descriptor for it is safe.
 */
export class DiskSync {
  readonly #descriptor: number;
  #failure: StoreError | undefined;
  readonly #running = new Set<Promise<void>>();

  constructor(databasePath: string) {
    this.#descriptor = openSync(`${databasePath}-wal`, "r+");
  }

  /** Resolves once everything committed so far is on the disk. */
  async reached(): Promise<void> {
    const sync = syncData(this.#descriptor).catch((error: unknown) => {
      // The kernel may have dropped the pages, and a later sync would succeed without them.
      this.#failure ??= new StoreError(
        `The store cannot be synced to disk: ${messageOf(error)}. Restart Remit.`,
      );
    });
    this.#running.add(sync);
    await sync;
    this.#running.delete(sync);
    if (this.#failure) throw this.#failure;
  }

  async close(): Promise<void> {
    await Promise.all(this.#running);
    closeSync(this.#descriptor);
  }
}
