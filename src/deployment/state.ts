import { existsSync, mkdirSync } from "node:fs";
import { Keyring } from "../broker/keys.ts";
import { ConfigError } from "../config/problems.ts";
import { writeCheckpoint } from "../journal/checkpoints.ts";
import { openSqliteStore, storePath } from "../store/sqlite/open.ts";
import type { Store } from "../store/store.ts";

/** A deployment's store and keys: all that commands such as `revoke` and `audit` need. */
export class State {
  readonly keyring: Keyring;

  private constructor(
    readonly folder: string,
    readonly store: Store,
  ) {
    this.keyring = new Keyring(store.keys);
  }

  /** `mustExist` is for work that would look like a success in a new, empty state. */
  static async open(folder: string, { mustExist = false } = {}): Promise<State> {
    if (process.env.REMIT_DATABASE_URL) {
      const cause = "REMIT_DATABASE_URL is set, and this Remit has only the embedded store.";
      throw new ConfigError({ cause, fix: "Unset it. Processes on one machine can share a state folder." });
    }
    if (mustExist && !existsSync(storePath(folder))) {
      throw new ConfigError({
        cause: `There is no state in ${folder}.`,
        fix: "Use the same account, --config and REMIT_STATE as the running Remit.",
      });
    }
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return new State(folder, await openSqliteStore(folder));
  }

  checkpoint(): Promise<void> {
    return writeCheckpoint(this.store.journal, this.keyring);
  }

  close(): Promise<void> {
    return this.store.close();
  }
}
