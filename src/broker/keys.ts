import {
  CompactSign,
  type CryptoKey,
  errors,
  exportJWK,
  generateKeyPair,
  importJWK,
  type JSONWebKeySet,
  type JWK,
  type JWTPayload,
} from "jose";
import { LRUCache } from "lru-cache";
import { newId } from "../model/ids.ts";
import { stringifyJson } from "../model/json.ts";
import { DAY_MS } from "../model/time.ts";
import { now } from "../store/clock.ts";
import type { Sealer } from "../store/sealer.ts";
import type { KeyStore, Once, StoredKey } from "../store/store.ts";

export const ALGORITHM = "EdDSA";

/** No token lives longer, so a retired key is of no use after this. */
export const MAX_TOKEN_LIFE_MS = DAY_MS;

/** The deployment's signing keys. Which of them count is asked of the store each time, so rotation needs no restart. */
export class Keyring {
  readonly #imported = new LRUCache<string, CryptoKey>({ max: 64 });

  constructor(
    private readonly keys: KeyStore,
    private readonly sealer: Sealer,
  ) {}

  /** Claims go through Remit's JSON module, so that a scope's numbers keep their digits. */
  async sign(type: string, claims: JWTPayload): Promise<string> {
    const key = (await this.keys.current()) ?? (await this.#createFirst());
    return new CompactSign(Buffer.from(stringifyJson(claims)))
      .setProtectedHeader({ typ: type, alg: ALGORITHM, kid: key.id })
      .sign(await this.#import(key, "private"));
  }

  async verificationKey(id: string | undefined): Promise<CryptoKey> {
    const key = typeof id === "string" ? await this.keys.find(id) : undefined;
    if (!key || !isTrusted(key)) throw new errors.JWKSNoMatchingKey();
    return this.#import(key, "public");
  }

  async jwks(): Promise<JSONWebKeySet> {
    if (!(await this.keys.current())) await this.#createFirst();
    return { keys: (await this.keys.all()).filter(isTrusted).map((key) => key.publicJwk) };
  }

  /** Returns the new key's id, or undefined if `once` was already claimed. */
  async rotate(compromised: boolean, by: string, once?: Omit<Once, "reply">): Promise<string | undefined> {
    const key = await createKey(this.sealer);
    const record = { kind: "key_rotation", key: key.id, compromised, by } as const;
    return (await this.keys.rotate({ key, compromised, record, once: once && { ...once, reply: key.id } }))
      ? key.id
      : undefined;
  }

  async #createFirst(): Promise<StoredKey> {
    await this.keys.addFirst(await createKey(this.sealer));
    return (await this.keys.current()) as StoredKey;
  }

  async #import(key: StoredKey, half: "public" | "private"): Promise<CryptoKey> {
    let imported = this.#imported.get(key.id + half);
    if (imported) return imported;
    const jwk = half === "public" ? key.publicJwk : await this.sealer.unseal<JWK>(key.sealed as string);
    imported = (await importJWK(jwk, ALGORITHM)) as CryptoKey;
    this.#imported.set(key.id + half, imported);
    return imported;
  }
}

function isTrusted({ compromised, retiredAt = Infinity }: StoredKey): boolean {
  return !compromised && now() < retiredAt + MAX_TOKEN_LIFE_MS;
}

async function createKey(sealer: Sealer): Promise<StoredKey> {
  const { publicKey, privateKey } = await generateKeyPair(ALGORITHM, { extractable: true });
  const id = newId("key");
  return {
    id,
    publicJwk: { ...(await exportJWK(publicKey)), kid: id, alg: ALGORITHM, use: "sig" },
    sealed: await sealer.seal(await exportJWK(privateKey)),
    compromised: false,
  };
}
