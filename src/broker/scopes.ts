import { LRUCache } from "lru-cache";
import type { SealedScope } from "../model/grant.ts";
import { parseJson } from "../model/json.ts";
import { type Permit, scopeOf } from "../model/scope.ts";
import { type GrantStore, StoreError } from "../store/store.ts";

/** Stored scopes by hash. Grants with equal scopes share one copy in memory. */
export class Scopes {
  readonly #cache = new LRUCache<string, SealedScope>({
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: ({ text }) => text.length + 1024,
  });

  constructor(private readonly grants: GrantStore) {}

  async get(hash: string): Promise<SealedScope> {
    let scope = this.#cache.get(hash);
    if (scope) return scope;
    const text = await this.grants.scopeText(hash);
    if (text === undefined) throw new StoreError(`The store has lost the scope ${hash}.`);
    scope = { hash, text, permits: scopeOf(parseJson(text) as unknown as Permit[]) };
    this.#cache.set(hash, scope);
    return scope;
  }
}
