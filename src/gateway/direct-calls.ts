/** Calls that reach a tool service, which asks here before it runs them. */

import { LRUCache } from "lru-cache";
import type { ServiceTokens } from "../broker/oauth/service-tokens.ts";
import { checkProof, NO_PROOF, type ProvenRequest } from "../model/dpop.ts";
import type { JsonObject } from "../model/json.ts";
import { RPC_ERROR } from "../model/protocol.ts";
import { Refusal } from "../model/refusal.ts";
import {
  alreadyRedeemed,
  checkAudienceAndTime,
  checkNamedCall,
  detailsOf,
  invalidToken,
  notInToken,
  type ServiceClaims,
} from "../model/service-token.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Policy } from "../policy/policy.ts";
import { now } from "../store/clock.ts";
import type { Store } from "../store/store.ts";
import { Cancellation, errorReply, type Reply } from "../upstreams/caller.ts";
import { type Authenticator, Rejection } from "./authenticate.ts";
import type { Client } from "./call.ts";
import type { Capability } from "./capability.ts";
import { filtersResults } from "./filter.ts";
import type { Gateway } from "./gateway.ts";
import type { Ticket } from "./ticket.ts";

export interface DirectCall {
  /** The one that the service knows itself by. */
  audience: string;
  /** The service's own name for it. */
  tool: string;
  args: JsonObject;
  request?: ProvenRequest;
}

export interface Clearance {
  decision: string;
  /** As checked: with paths resolved, and with what a preview filled in. */
  args: JsonObject;
}

export class DirectCalls {
  readonly #capabilities = new LRUCache<string, Capability>({ max: 1024 });

  constructor(
    private readonly store: Store,
    private readonly tokens: ServiceTokens,
    private readonly authenticator: Authenticator,
    private readonly gateway: Gateway,
    private readonly policy: () => Policy,
  ) {}

  /** Returns a refusal that the journal holds, or leave to run the call once. */
  async decide(token: string, claims: ServiceClaims, call: DirectCall): Promise<Clearance | Refusal> {
    const tool = this.policy().catalog.tools.get(`${claims.server}.${call.tool}`);
    try {
      checkAudienceAndTime(claims, call.audience, now());
      if (claims.cnf)
        await checkProof(call.request ?? NO_PROOF, { token, jkt: claims.cnf.jkt }, now(), (key, lifeMs) =>
          this.store.calls.claim(key, lifeMs),
        );
      const capability = await this.live(claims);
      if (!tool) throw notInToken();
      if (!claims.call) return await this.#run(claims, capability, tool, call.args);

      checkNamedCall(claims.call, tool.id, call.args);
      if (await this.tokens.redeem(claims, capability.grant, capability.standing, tool.effect !== "read"))
        return { decision: claims.call.decision, args: call.args };
      await this.live(claims);
      throw alreadyRedeemed();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const rejection = new Rejection(error, await this.store.grants.grant(claims.grant));
      return this.gateway.reject(rejection, tool?.listedName ?? call.tool);
    }
  }

  /** The token's grant, if it and the token still count. Throws a refusal, and records nothing. */
  async live(claims: ServiceClaims): Promise<Capability> {
    if (this.policy().config.spec.servers[claims.server]?.audience !== claims.aud)
      throw invalidToken("is for an audience that its server no longer has", "wrong_aud");
    if (await this.tokens.isSpent(claims)) throw claims.call ? alreadyRedeemed() : revoked();
    let capability = this.#capabilities.get(claims.grant);
    if (capability?.policy !== this.policy()) {
      const grant = await this.store.grants.grant(claims.grant);
      if (!grant) throw invalidToken("names no grant", "unknown_grant");
      capability = await this.authenticator.load(grant);
      this.#capabilities.set(grant.id, capability);
    }
    capability.learn(await this.store.grants.standing(claims.grant));
    capability.checkLive(now());
    if (capability.hasLost(claims.server))
      throw new Refusal("server_revoked", `access to the server ${claims.server} was revoked.`);
    return capability;
  }

  /** Policies see the whole grant, so that a narrower token cannot slip past one that forbids a combination of tools. */
  async #run(
    claims: ServiceClaims,
    capability: Capability,
    tool: Tool,
    args: JsonObject,
  ): Promise<Clearance | Refusal> {
    const detail = (await detailsOf(claims, this.tokens.scopeText)).find((permit) => permit.tool === tool.id);
    if (!detail) throw notInToken();
    const { type: _type, broker_only: _only, ...permit } = detail;
    let clearance: Clearance | undefined;
    const serve = async (ticket: Ticket, decision: string): Promise<Reply> => {
      // A revocation may have returned while the call waited. Unsent, it costs nothing.
      if (await this.tokens.isSpent(claims)) throw revoked();
      clearance = { decision, args: ticket.args };
      return { result: {} };
    };
    const call = { name: tool.listedName, tool, permit, args, serve, vet: checkUnfiltered };
    const ending = await this.gateway.call(capability, call, absentClient(capability));
    if (ending instanceof Refusal) return ending;
    if (!clearance) throw needsGateway("only a plan may be shown for this tool");
    return clearance;
  }
}

/** Remit never sees the result of a direct call, and so cannot filter it. */
function checkUnfiltered({ permit, sieve }: Ticket): void {
  if (sieve || filtersResults(permit)) throw needsGateway("this tool's results must be filtered");
}

function needsGateway(why: string): Refusal {
  return new Refusal("policy_denied", `${why}, which needs the gateway. Call it at /mcp.`, {
    reason: "needs_gateway",
  });
}

function revoked(): Refusal {
  return invalidToken("was revoked", "revoked");
}

/** Previews and look-ups are made for a caller whom nothing can reach. */
function absentClient(capability: Capability): Client {
  return {
    capability,
    session: capability,
    cancellation: new Cancellation(),
    stateless: false,
    capabilities: {},
    logLevel: undefined,
    notify() {},
    ask: async (method) => errorReply(RPC_ERROR.methodNotFound, `No client can answer ${method}.`),
  };
}
