/** Tokens for tool services: their issue, and what the store knows of each. All is keyed on claims, never on a token's text. */

import type { Grant, Standing } from "../../model/grant.ts";
import { newId, sha256 } from "../../model/ids.ts";
import { canonicalJson, type JsonObject } from "../../model/json.ts";
import type { JournalRecord } from "../../model/records.ts";
import {
  argumentsHash,
  MAX_INLINE_SCOPE_BYTES,
  readServiceToken,
  type ServiceClaims,
  TOKEN_TYPE,
  type ToolDetail,
} from "../../model/service-token.ts";
import { MINUTE_MS, rfc3339 } from "../../model/time.ts";
import { now } from "../../store/clock.ts";
import type { Once, SeenGrant, Store } from "../../store/store.ts";
import type { Keyring } from "../keys.ts";
import { actorsOf } from "../tokens.ts";

/** A call's token need only last until its service has read the request. */
const CALL_TOKEN_LIFE_MS = MINUTE_MS;

export interface Service {
  server: string;
  audience: string;
}

export class ServiceTokens {
  constructor(
    private readonly store: Store,
    private readonly keyring: Keyring,
    private readonly issuer: () => string,
  ) {}

  /** For one call that the gateway has admitted. */
  forCall(grant: Grant, service: Service, tool: string, args: JsonObject, decision: string): Promise<string> {
    return this.keyring.sign(TOKEN_TYPE, {
      ...this.#claims(grant, service, now() + CALL_TOKEN_LIFE_MS),
      call: { tool, arguments_sha256: argumentsHash(args), decision },
    });
  }

  /** Undefined if the grant no longer stands as it was seen. */
  async exchange(
    grant: Grant,
    standing: Standing,
    service: Service,
    details: ToolDetail[],
    jkt: string | undefined,
  ): Promise<{ token: string; exp: number } | undefined> {
    const lastsMs = details.reduce((longest, { ttl_ms }) => Math.max(longest, ttl_ms), 0);
    const claims = this.#claims(grant, service, Math.min(grant.expiresAt, grant.issuedAt + lastsMs));
    const text = canonicalJson(details);
    const hash = Buffer.byteLength(text) > MAX_INLINE_SCOPE_BYTES ? sha256(text) : undefined;
    if (hash) await this.store.calls.keep(entry(`scope:${hash}`, text));
    const record: JournalRecord = {
      kind: "exchange",
      ...subjectsOf(claims),
      audience: service.audience,
      tools: details.map(({ tool }) => tool),
      key: jkt,
      expires_at: rfc3339(claims.exp * 1000),
    };
    if (!(await this.#commit([seen(grant, standing)], record, false))) return undefined;
    const token = await this.keyring.sign(TOKEN_TYPE, {
      ...claims,
      client_id: grant.agent,
      act: actorsOf(grant) ?? { sub: grant.agent },
      cnf: jkt && { jkt },
      granted_at_ms: grant.issuedAt,
      authorization_details: hash ? [{ type: "remit_scope", sha256: hash }] : details,
    });
    return { token, exp: claims.exp };
  }

  read(token: string): Promise<ServiceClaims> {
    return readServiceToken(token, ({ kid }) => this.keyring.verificationKey(kid));
  }

  readonly scopeText = async (hash: string): Promise<string | undefined> =>
    (await this.store.grants.recall(`scope:${hash}`))?.reply;

  /** Revoked or, for a call's token, redeemed. */
  async isSpent({ jti }: ServiceClaims): Promise<boolean> {
    return (await this.store.grants.recall(spentKey(jti))) !== undefined;
  }

  /** True once at most, and only while the grant stands as it was seen. */
  redeem(claims: ServiceClaims, grant: Grant, standing: Standing, durable: boolean): Promise<boolean> {
    const { tool, decision } = claims.call as NonNullable<ServiceClaims["call"]>;
    const record = { kind: "redemption", ...subjectsOf(claims), tool, decision } as const;
    return this.#commit([seen(grant, standing)], record, durable, entry(spentKey(claims.jti)));
  }

  async revoke(claims: ServiceClaims, by: string): Promise<void> {
    await this.#commit(
      [],
      { kind: "token_revoked", ...subjectsOf(claims), by },
      true,
      entry(spentKey(claims.jti)),
    );
  }

  async #commit(grants: SeenGrant[], record: JournalRecord, durable: boolean, once?: Once): Promise<boolean> {
    return (await this.store.calls.admit({ grants, charges: [], once, durable, record })).kind === "admitted";
  }

  #claims(grant: Grant, { server, audience }: Service, untilMs: number): ServiceClaims {
    const { user, tenant, agent, run, step, id } = grant;
    return {
      iss: this.issuer(),
      aud: audience,
      jti: newId("tok"),
      sub: user,
      tenant,
      agent,
      run,
      step,
      grant: id,
      server,
      iat: Math.floor(now() / 1000),
      exp: Math.floor(untilMs / 1000),
    };
  }
}

/** The store keeps a key for a day, which no token outlives. */
function spentKey(jti: string): string {
  return `spent:${jti}`;
}

function entry(key: string, reply = ""): Once {
  return { key, fingerprint: "", reply };
}

function seen({ id }: Grant, { revokedServers }: Standing): SeenGrant {
  return { id, revokedServers: revokedServers.length };
}

function subjectsOf({ jti, run, grant, agent, sub }: ServiceClaims) {
  return { token: jti, run, grant, agent, user: sub };
}
