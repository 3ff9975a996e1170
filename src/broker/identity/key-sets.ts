/** Other parties' public keys, fetched within bounds of time, size and rate. */
import {
  createLocalJWKSet,
  createRemoteJWKSet,
  customFetch,
  type JSONWebKeySet,
  type JWTVerifyGetKey,
} from "jose";
import type { Dispatcher } from "undici";
import type { KeySource } from "../../config/identity-schema.ts";
import { isPrivateTransport } from "../../model/hosts.ts";
import { asObject, type Json } from "../../model/json.ts";
import { RequestError } from "../../model/request-error.ts";
import { messageOf } from "../../model/text.ts";
import { MINUTE_MS } from "../../model/time.ts";
import { now } from "../../store/clock.ts";

const FETCHING = { timeoutDuration: 5000, cooldownDuration: 10_000, cacheMaxAge: 5 * MINUTE_MS };
const QUIET_AFTER_FAILURE_MS = 2000;
const MOST_BYTES = 1024 * 1024;

export class KeySets {
  /** Sources come from the configuration alone, never from a token. */
  readonly #sets = new Map<string, JWTVerifyGetKey>();
  #dispatcher: Dispatcher | undefined;

  constructor(private readonly log: (line: string) => void) {}

  of(source: KeySource): JWTVerifyGetKey {
    const { issuer, jwks, keys } = source;
    const id = JSON.stringify([issuer, jwks, keys]);
    const set =
      this.#sets.get(id) ?? (keys ? createLocalJWKSet({ keys } as JSONWebKeySet) : this.#remote(source));
    this.#sets.set(id, set);
    return set;
  }

  #remote({ issuer, jwks }: KeySource): JWTVerifyGetKey {
    let quietUntilMs = 0;
    const fetchKeys = async (_url: string, { signal }: { signal: AbortSignal }): Promise<Response> => {
      if (now() >= quietUntilMs) {
        try {
          return Response.json(await this.#get(jwks ?? (await this.#discover(issuer, signal)), signal));
        } catch (error) {
          quietUntilMs = now() + QUIET_AFTER_FAILURE_MS;
          this.log(`The keys of ${issuer} cannot be fetched: ${messageOf(error)}`);
        }
      }
      throw new RequestError("issuer_unavailable", "The keys of the token's issuer cannot be fetched.");
    };
    return createRemoteJWKSet(new URL(jwks ?? issuer), { ...FETCHING, [customFetch]: fetchKeys });
  }

  async #discover(issuer: string, signal: AbortSignal): Promise<string> {
    const url = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
    const { issuer: named, jwks_uri } = asObject(await this.#get(url, signal));
    if (named !== issuer) throw new Error(`${url} describes another issuer`);
    if (!isPrivateTransport(String(jwks_uri))) throw new Error(`${url} names no https jwks_uri`);
    return String(jwks_uri);
  }

  async #get(url: string, signal: AbortSignal): Promise<Json> {
    const { Agent, request } = await import("undici");
    this.#dispatcher ??= new Agent({ maxResponseSize: MOST_BYTES });
    const { statusCode, body } = await request(url, { dispatcher: this.#dispatcher, signal, reset: true });
    if (statusCode === 200) return (await body.json()) as Json;
    await body.dump();
    throw new Error(`${url} answered ${statusCode}`);
  }
}
