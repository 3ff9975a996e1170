/** Remit's JWTs: a grant's token for the gateway, and a credential for the broker. */

import { decodeJwt, errors, type JWTPayload, jwtVerify } from "jose";
import type { Grant, SealedScope } from "../model/grant.ts";
import { newId } from "../model/ids.ts";
import { Refusal } from "../model/refusal.ts";
import { MAX_INLINE_SCOPE_BYTES, TOKEN_TYPE } from "../model/service-token.ts";
import { now } from "../store/clock.ts";
import { StoreError } from "../store/store.ts";
import { ALGORITHM, type Keyring } from "./keys.ts";

/** How every one of these tokens begins. */
export const TOKEN_PREFIX = Buffer.from(`{"typ":"${TOKEN_TYPE}",`).toString("base64url").slice(0, 24);

export interface GrantClaims {
  jti: string;
  sub: string;
  agent: string;
  run: string;
  step: string;
  grant: string;
  budget?: string;
  exp: number;
}

export const PEOPLES_RIGHTS = ["operator", "auditor", "approver"] as const;
export type Right = "agent" | (typeof PEOPLES_RIGHTS)[number];

export interface Principal {
  role: Right;
  name: string;
  tenant?: string;
}

/** A token that is ours and was good until it expired. */
export class ExpiredToken extends Refusal {
  constructor(readonly claims: JWTPayload) {
    super("token_expired", "the token has expired.");
  }
}

/** Only chooses how to verify the token. Nothing is trusted on the strength of it. */
export function isCredential(token: string): boolean {
  try {
    return decodeJwt(token).grant === undefined;
  } catch {
    return false;
  }
}

export function authorizationDetails(scope: SealedScope): object[] {
  return [...scope.permits.values()].map((permit) => ({ type: "remit_tool", ...permit }));
}

/** RFC 8693: the present actor outermost, and each one before it nested within. */
export function actorsOf({ agent, delegation }: Grant): object | undefined {
  return delegation?.links.reduce<object>((act, { grant }) => ({ sub: grant, act }), {
    sub: agent,
    grant: delegation.root,
  });
}

export class Tokens {
  readonly issuer: string;

  constructor(
    private readonly keyring: Keyring,
    deployment: string,
  ) {
    this.issuer = `urn:remit:${encodeURIComponent(deployment)}`;
  }

  signGrant(grant: Grant, scope: SealedScope): Promise<string> {
    const inline = Buffer.byteLength(scope.text) <= MAX_INLINE_SCOPE_BYTES;
    return this.keyring.sign(TOKEN_TYPE, {
      iss: this.issuer,
      aud: `${this.issuer}:gateway`,
      jti: grant.tokenId,
      sub: grant.user,
      tenant: grant.tenant,
      agent: grant.agent,
      run: grant.run,
      step: grant.step,
      grant: grant.id,
      budget: grant.budget,
      policy: grant.policy,
      act: actorsOf(grant),
      cnf: grant.jkt && { jkt: grant.jkt },
      iat: Math.floor(grant.issuedAt / 1000),
      // The gateway holds the grant to the millisecond.
      exp: Math.ceil(grant.expiresAt / 1000),
      authorization_details: inline
        ? authorizationDetails(scope)
        : [{ type: "remit_scope", sha256: scope.hash }],
    });
  }

  verifyGrant(token: string): Promise<GrantClaims> {
    return this.#verify(token, "gateway");
  }

  signCredential({ role, name, tenant }: Principal, ttlMs: number): Promise<string> {
    const nowMs = now();
    const times = { iat: Math.floor(nowMs / 1000), exp: Math.ceil((nowMs + ttlMs) / 1000) };
    return this.keyring.sign(TOKEN_TYPE, {
      iss: this.issuer,
      aud: `${this.issuer}:broker`,
      jti: newId("tok"),
      sub: name,
      role,
      tenant,
      ...times,
    });
  }

  async verifyCredential(token: string): Promise<Principal> {
    const { role, sub, tenant } = await this.#verify<Principal & { sub: string }>(token, "broker");
    return { role, name: sub, tenant };
  }

  async #verify<Claims>(token: string, audience: string): Promise<Claims> {
    try {
      const { payload } = await jwtVerify<Claims>(token, ({ kid }) => this.keyring.verificationKey(kid), {
        algorithms: [ALGORITHM],
        typ: TOKEN_TYPE,
        issuer: this.issuer,
        audience: `${this.issuer}:${audience}`,
        currentDate: new Date(now()),
        requiredClaims: ["exp", "sub"],
      });
      return payload;
    } catch (error) {
      if (error instanceof StoreError) throw error;
      if (error instanceof errors.JWTExpired) throw new ExpiredToken(error.payload);
      const reason =
        error instanceof errors.JWTClaimValidationFailed ? `wrong_${error.claim}` : "bad_signature";
      throw new Refusal(
        "token_invalid",
        `the bearer token is missing, or is not valid for the ${audience}.`,
        { reason },
      );
    }
  }
}
