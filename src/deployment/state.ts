import { existsSync, mkdirSync } from "node:fs";
import { Keyring } from "../broker/keys.ts";
import { ConfigError } from "../config/problems.ts";
import { writeCheckpoint } from "../journal/checkpoints.ts";
import { now } from "../store/clock.ts";
import { MasterKey, newKey } from "../store/master-key.ts";
import { Sealer } from "../store/sealer.ts";
import { openSqliteStore, storePath } from "../store/sqlite/open.ts";
import { type Store, StoreError } from "../store/store.ts";

export function databaseUrl(): string | undefined {
  const url = process.env.REMIT_DATABASE_URL;
  if (url && !process.env.REMIT_MASTER_KEY) {
    throw new ConfigError({
      cause: "REMIT_DATABASE_URL is set, and REMIT_MASTER_KEY is not.",
      fix: "Give every node the same key. Make one with `openssl rand -base64 32`.",
    });
  }
  return url || undefined;
}

/** A deployment's store and keys: all that commands such as `revoke` and `audit` need. */
export class State {
  readonly keyring: Keyring;

  private constructor(
    readonly folder: string,
    readonly store: Store,
    readonly sealer: Sealer,
  ) {
    this.keyring = new Keyring(store.keys, sealer);
  }

  /** `mustExist` is for work that would look like a success in a new, empty state. */
  static async open(folder: string, { mustExist = false } = {}): Promise<State> {
    const url = databaseUrl();
    const masterKey = new MasterKey(folder);
    const isMissing = !url && mustExist && !existsSync(storePath(folder));
    if (!isMissing) mkdirSync(folder, { recursive: true, mode: 0o700 });
    const store = url
      ? await (await import("../store/postgres/open.ts")).openPostgresStore(url, !mustExist)
      : !isMissing && (await openSqliteStore(folder));
    if (store) return new State(folder, store, new Sealer(store.settings, masterKey)).#checked();
    throw new ConfigError({
      cause: `There is no state in ${url ? "the database at REMIT_DATABASE_URL" : folder}.`,
      fix: "Use the same account, --config, REMIT_STATE and REMIT_DATABASE_URL as the running Remit.",
    });
  }

  /** A new SQLite state in an empty folder, whatever database and master key the environment names. */
  static async scratch(folder: string): Promise<State> {
    const store = await openSqliteStore(folder, now);
    return new State(folder, store, new Sealer(store.settings, new MasterKey(folder, {}))).#checked();
  }

  async #checked(): Promise<State> {
    try {
      const closed = await this.store.settings.get("closed");
      if (closed) throw new StoreError(`The store in ${this.folder} is closed: ${closed}.`);
      await this.sealer.load();
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** Keys the journal's hashes of arguments. */
  async hashKey(): Promise<string> {
    const { sealer, store } = this;
    return sealer.unseal(
      (await store.settings.get("hash_key")) ??
        (await store.settings.setOnce("hash_key", await sealer.seal(newKey()))),
    );
  }

  checkpoint(): Promise<void> {
    return writeCheckpoint(this.store.journal, this.keyring);
  }

  /** Signs and prunes, unless another node has done so within `everyMs`. */
  async keepUp(everyMs: number): Promise<void> {
    if (!(await this.store.takeTurn(everyMs))) return;
    await this.checkpoint();
    await this.store.prune();
  }

  close(): Promise<void> {
    return this.store.close();
  }
}
