import { bearerToken, isDpopScheme } from "../model/authorization.ts";
import { isObject, type JsonObject } from "../model/json.ts";
import { Refusal } from "../model/refusal.ts";
import {
  CAPABILITY_HEADER,
  checkAudienceAndTime,
  invalidToken,
  readServiceToken,
} from "../model/service-token.ts";
import { Broker } from "./broker.ts";
import { Offline, type OfflineOptions } from "./offline.ts";

export interface VerifierOptions {
  /** Where Remit is served. Its keys are the only ones trusted. */
  remit: string | URL;
  /** This service's `audience` in remit.yaml. */
  audience: string;
  /** The origin at which clients reach this service, for DPoP proofs. Default: the request's own. */
  origin?: string;
  /** Decide from the token alone. Revocations, budgets and the journal then do not apply. */
  offline?: true | OfflineOptions;
  /** How long to wait for Remit. Default: 10 seconds. */
  timeoutMs?: number;
}

/** A token by itself, or an HTTP request that may carry one. */
export type Presented = string | { method: string; url: string; headers: Pick<Headers, "get"> };

export interface ToolCall {
  /** As this service names it. */
  tool: string;
  args: unknown;
  /** Where the service knows whom the call must be for. */
  user?: string;
}

export interface Verified {
  user: string;
  tenant?: string;
  agent: string;
  run: string;
  step: string;
  grant: string;
  tool: string;
  /** Run the call with these: paths are resolved in them. */
  args: JsonObject;
  /** The id of the journal's record, where there is one. */
  decision?: string;
}

/**
 * @example
 * const verifier = new Verifier({ remit: "https://remit.example.com", audience: "https://shop.example.com" });
 * const { user, args } = await verifier.verify(request, { tool: "refund", args: await request.json() });
 */
export class Verifier {
  readonly #broker: Broker;
  readonly #offline: Offline | undefined;

  constructor(private readonly options: VerifierOptions) {
    const { remit, audience, offline, timeoutMs = 10_000 } = options;
    if (!remit || !audience)
      throw new TypeError("A Verifier needs `remit`, Remit's URL, and this service's `audience`.");
    this.#broker = new Broker(remit, timeoutMs);
    this.#offline = offline ? new Offline(this.#broker, offline === true ? {} : offline) : undefined;
  }

  /** Gives leave to run the call once, or throws a `Refusal`. A function for `call` runs only for a genuine token. */
  async verify(
    presented: Presented,
    call: ToolCall | (() => ToolCall | Promise<ToolCall>),
  ): Promise<Verified> {
    const { token, dpop } = this.#read(presented);
    const { audience } = this.options;
    const claims = await readServiceToken(token, this.#broker.key);
    checkAudienceAndTime(claims, audience, Date.now());
    const described = typeof call === "function" ? await call() : call;
    const { tool, args } = described;
    // A `user` that came out undefined must not pass for one that was not asked about.
    if ("user" in described && described.user !== claims.sub)
      throw invalidToken("is for another user", "wrong_sub");
    if (!isObject(args)) throw new Refusal("invalid_arguments", "the arguments must be an object.");
    const clearance = await (this.#offline
      ? this.#offline.decide(token, claims, tool, args, dpop)
      : this.#broker.decide(token, audience, tool, args, dpop));
    const { sub: user, tenant, agent, run, step, grant } = claims;
    return { user, tenant, agent, run, step, grant, tool, ...clearance };
  }

  #read(presented: Presented) {
    if (typeof presented === "string") return { token: presented };
    const { method, url, headers } = presented;
    const authorization = headers.get("authorization") ?? undefined;
    const token = headers.get(CAPABILITY_HEADER) ?? bearerToken(authorization);
    const proof = isDpopScheme(authorization) && headers.get("dpop");
    const target = URL.parse(url);
    if (!proof || !target) return { token };
    return { token, dpop: { proof, method, url: (this.options.origin ?? target.origin) + target.pathname } };
  }
}
