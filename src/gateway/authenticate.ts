import { LRUCache } from "lru-cache";
import type { Scopes } from "../broker/scopes.ts";
import { ExpiredToken, type Tokens } from "../broker/tokens.ts";
import type { Grant, SealedScope } from "../model/grant.ts";
import { Refusal } from "../model/refusal.ts";
import { superseded } from "../model/request-error.ts";
import { coversGrant, NOT_COVERED } from "../policy/coverage.ts";
import type { Policy } from "../policy/policy.ts";
import type { Store } from "../store/store.ts";
import { Capability, grantEnded } from "./capability.ts";

/** A token that does not open the gateway. If Remit issued it, the refusal is recorded under its grant. */
export class Rejection {
  constructor(
    readonly refusal: Refusal,
    readonly grant?: Grant,
  ) {}
}

/** The end of the signature. Hashing a whole token for each look-up costs far more than comparing it. */
const keyOf = (token: string): string => token.slice(-32);

/** Turns tokens into capabilities. A signature is checked once; whether the grant is live, on every call. */
export class Authenticator {
  readonly #verified = new LRUCache<string, { token: string; capability: Capability }>({
    maxSize: 32 * 1024 * 1024,
    sizeCalculation: ({ token }) => token.length + 1024,
  });

  constructor(
    private readonly tokens: Tokens,
    private readonly store: Store,
    private readonly scopes: Scopes,
    private readonly policy: () => Policy,
  ) {}

  known(token: string): Capability | undefined {
    const seen = this.#verified.get(keyOf(token));
    return seen?.token === token && seen.capability.policy === this.policy() ? seen.capability : undefined;
  }

  async verify(token: string): Promise<Capability | Rejection> {
    let grant: Grant | undefined;
    try {
      grant = await this.store.grants.grant((await this.tokens.verifyGrant(token)).grant);
      if (!grant)
        throw new Refusal("token_invalid", "the token names no grant.", { reason: "unknown_grant" });
      const capability = await this.load(grant);
      this.#verified.set(keyOf(token), { token, capability });
      return capability;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return new Rejection(
        error,
        error instanceof ExpiredToken ? await this.store.grants.grant(String(error.claims.grant)) : grant,
      );
    }
  }

  /** A grant from an earlier configuration lasts only if the present one would allow all of it. */
  async load(grant: Grant): Promise<Capability> {
    const policy = this.policy();
    const scope = await this.scopes.get(grant.scopeHash);
    if (grant.policy !== policy.version) await this.#checkCovered(grant, scope, policy);
    const capability = new Capability(grant, scope, policy);
    capability.learn(await this.store.grants.standing(grant.id));
    return capability;
  }

  async #checkCovered(grant: Grant, scope: SealedScope, policy: Policy): Promise<void> {
    const { grants, settings } = this.store;
    // The grant may be of the newer version, which a node that lags cannot judge.
    if (((await settings.get("applied")) ?? policy.version) !== policy.version) throw superseded();
    if (coversGrant(policy, grant, await grants.run(grant.run), scope.permits)) return;
    await grants.end(grant, NOT_COVERED);
    throw grantEnded(NOT_COVERED);
  }
}
