import { LRUCache } from "lru-cache";
import type { Scopes } from "../broker/scopes.ts";
import { ExpiredToken, type Tokens } from "../broker/tokens.ts";
import type { AllowSpec } from "../config/rule-schema.ts";
import { bindingsOf, type Grant, type SealedScope } from "../model/grant.ts";
import { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { covers } from "../model/scope.ts";
import type { Policy } from "../policy/policy.ts";
import type { GrantStore } from "../store/store.ts";
import { Capability, grantEnded } from "./capability.ts";

/** A token that does not open the gateway. If Remit issued it, the refusal is recorded under its grant. */
export class Rejection {
  constructor(
    readonly refusal: Refusal,
    readonly grant?: Grant,
  ) {}
}

/** Turns tokens into capabilities. A signature is checked once; whether the grant is live, on every call. */
export class Authenticator {
  readonly #verified = new LRUCache<string, Capability>({
    maxSize: 32 * 1024 * 1024,
    sizeCalculation: (_capability, token) => token.length + 1024,
  });

  constructor(
    private readonly tokens: Tokens,
    private readonly grants: GrantStore,
    private readonly scopes: Scopes,
    private readonly policy: () => Policy,
  ) {}

  known(token: string): Capability | undefined {
    const capability = this.#verified.get(token);
    return capability?.policy === this.policy() ? capability : undefined;
  }

  async verify(token: string): Promise<Capability | Rejection> {
    let grant: Grant | undefined;
    try {
      grant = await this.grants.grant((await this.tokens.verifyGrant(token)).grant);
      if (!grant)
        throw new Refusal("token_invalid", "the token names no grant.", { reason: "unknown_grant" });
      const capability = await this.load(grant);
      this.#verified.set(token, capability);
      return capability;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return new Rejection(
        error,
        error instanceof ExpiredToken ? await this.grants.grant(String(error.claims.grant)) : grant,
      );
    }
  }

  /** A grant from an earlier configuration lasts only if the present one would allow all of it. */
  async load(grant: Grant): Promise<Capability> {
    const policy = this.policy();
    const scope = await this.scopes.get(grant.scopeHash);
    if (grant.policy !== policy.version && !(await this.#isCovered(grant, scope, policy))) {
      const why = "the configuration no longer allows it";
      await this.grants.end(grant, why);
      throw grantEnded(why);
    }
    const capability = new Capability(grant, scope, policy);
    capability.learn(await this.grants.standing(grant.id));
    return capability;
  }

  async #isCovered(grant: Grant, scope: SealedScope, policy: Policy): Promise<boolean> {
    try {
      const inputs = bindingsOf((await this.grants.run(grant.run)) ?? { inputs: {} });
      const step = policy.step(grant.agent, grant.step);
      if (grant.delegation && !step.delegate) return false;
      const allowed = policy.scopeFor(grant, step, inputs, grant.requested as AllowSpec | undefined);
      return policy.agent(grant.agent).budget?.id === grant.budget && covers(allowed.permits, scope.permits);
    } catch (error) {
      if (error instanceof RequestError) return false;
      throw error;
    }
  }
}
