import { decodeProtectedHeader } from "jose";
import { decrypt, encrypt, type MasterKey, newKey } from "./master-key.ts";
import { type SettingStore, StoreError } from "./store.ts";

/** How long a node may go on sealing under a data key after a newer one was added. */
const REREAD_MS = 5000;

/**
 * Encrypts secrets on their way into the store. They are sealed under data keys, which the store keeps in one value
 * under the master key. So a change of master key is one write, and races with nothing.
 */
export class Sealer {
  /** Oldest first. A sealed value names its key by its place. */
  #dataKeys: string[] = [];
  #readAt = 0;

  constructor(
    private readonly settings: SettingStore,
    private readonly masterKey: MasterKey,
  ) {}

  /** Fails if the master key is not the store's. It writes nothing. */
  async load(): Promise<void> {
    const wrapped = await this.settings.get("data_keys");
    if (wrapped) await this.#adopt(wrapped);
  }

  async seal(value: unknown): Promise<string> {
    if (performance.now() - this.#readAt > REREAD_MS) await this.load();
    if (this.#dataKeys.length === 0) await this.#adopt(await this.#stored());
    const newest = this.#dataKeys.length - 1;
    return encrypt(value, this.#dataKeys[newest] as string, String(newest));
  }

  async unseal<Value>(sealed: string): Promise<Value> {
    const place = Number(decodeProtectedHeader(sealed).kid);
    if (!this.#dataKeys[place]) await this.load();
    const value = await decrypt<Value>(sealed, this.#dataKeys[place] ?? "");
    if (value === undefined) throw new StoreError("An encrypted value in the store was altered.");
    return value;
  }

  /** Puts the data keys under the current master key, and adds one that no earlier master key has covered. */
  async reseal(by: string): Promise<void> {
    const seen = await this.#stored();
    const wrapped = await this.masterKey.wrap([...(await this.masterKey.unwrap<string[]>(seen)), newKey()]);
    if (!(await this.settings.replace("data_keys", seen, wrapped, { kind: "reseal", by })))
      throw new StoreError("Another `remit keys reseal` finished first. This one changed nothing.");
    await this.#adopt(wrapped);
  }

  async #stored(): Promise<string> {
    return this.settings.setOnce("data_keys", await this.masterKey.wrap([newKey()]));
  }

  async #adopt(wrapped: string): Promise<void> {
    const keys = await this.masterKey.unwrap<string[]>(wrapped);
    // Reads can overtake each other, and the list only grows.
    if (keys.length > this.#dataKeys.length) this.#dataKeys = keys;
    this.#readAt = performance.now();
  }
}
