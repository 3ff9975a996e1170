/** Decides from the token alone, and refuses whatever that cannot settle. */
import { checkProof, NO_PROOF, type ProvenRequest } from "../model/dpop.ts";
import type { JsonObject } from "../model/json.ts";
import { Refusal } from "../model/refusal.ts";
import { checkScope, isCurrent } from "../model/scope.ts";
import {
  alreadyRedeemed,
  checkNamedCall,
  detailsOf,
  hashedScope,
  notInToken,
  type ServiceClaims,
  type ToolDetail,
} from "../model/service-token.ts";
import type { Broker, Clearance } from "./broker.ts";

export interface OfflineOptions {
  /**
   * Notes `id` for `lifeMs`, atomically and for every replica, and says whether it was new.
   * Without it, the gateway's tokens and DPoP proofs are refused, since each counts once.
   */
  once?(id: string, lifeMs: number): Promise<boolean>;
}

/** Any other member of a permit, one from a later version included, is a bound that would go unenforced. */
const ENFORCED = new Set(["type", "tool", "ttl_ms", "args", "only"]);
const MOST_SCOPES = 64;

export class Offline {
  readonly #scopes = new Map<string, Promise<ToolDetail[]>>();

  constructor(
    private readonly broker: Broker,
    private readonly options: OfflineOptions,
  ) {}

  async decide(
    token: string,
    claims: ServiceClaims,
    name: string,
    args: JsonObject,
    dpop?: ProvenRequest,
  ): Promise<Clearance> {
    const tool = `${claims.server}.${name}`;
    if (claims.cnf)
      await checkProof(dpop ?? NO_PROOF, { token, jkt: claims.cnf.jkt }, Date.now(), this.#isFirst);
    if (claims.call) {
      checkNamedCall(claims.call, tool, args);
      if (!(await this.#isFirst(claims.jti, claims.exp * 1000 - Date.now() + 1000))) throw alreadyRedeemed();
      return { decision: claims.call.decision, args };
    }
    const permit = (await this.#details(token, claims)).find((detail) => detail.tool === tool);
    if (!permit || !isCurrent(permit, Date.now() - Number(claims.granted_at_ms))) throw notInToken();
    const bound = Object.keys(permit).find((key) => !ENFORCED.has(key));
    if (bound)
      throw unenforceable(
        bound === "broker_only" ? "this tool's budgets, labels or policies" : `the permit's ${bound}`,
      );
    // A path means what the file system makes of it, links included.
    if (
      Object.values(permit.args ?? {}).some(({ conditions }) =>
        conditions.some(({ kind }) => kind === "under"),
      )
    )
      throw unenforceable("a constraint on a path");
    checkScope(permit, args, Date.now());
    return { args };
  }

  readonly #isFirst = (id: string, lifeMs: number): Promise<boolean> => {
    if (!this.options.once) throw unenforceable("single use (it has no `once`)");
    return this.options.once(id, lifeMs);
  };

  #details(token: string, claims: ServiceClaims): Promise<ToolDetail[]> {
    const read = (): Promise<ToolDetail[]> => detailsOf(claims, () => this.broker.scopeText(token));
    const hash = hashedScope(claims);
    if (hash === undefined) return read();
    let details = this.#scopes.get(hash);
    if (!details) {
      if (this.#scopes.size >= MOST_SCOPES) this.#scopes.delete(this.#scopes.keys().next().value as string);
      details = read();
      details.catch(() => this.#scopes.delete(hash));
      this.#scopes.set(hash, details);
    }
    return details;
  }
}

function unenforceable(what: string): Refusal {
  return new Refusal(
    "policy_denied",
    `this service checks capabilities offline, and so cannot enforce ${what}.`,
    {
      reason: "needs_broker",
    },
  );
}
