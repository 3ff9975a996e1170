/** The `Authorization` header, and the challenge that answers it. */
import { BadProof, PROOF_CHALLENGE } from "./dpop.ts";
import type { Refusal } from "./refusal.ts";

/** The token under either scheme. Whether it needs a proof is for the token to say. */
export function bearerToken(authorization: string | undefined): string {
  if (authorization?.slice(0, 7).toLowerCase() === "bearer ") return authorization.slice(7);
  return isDpopScheme(authorization) ? (authorization as string).slice(5) : "";
}

export function isDpopScheme(authorization: string | undefined): boolean {
  return authorization?.slice(0, 5).toLowerCase() === "dpop ";
}

export function challengeFor(token: string, error = "invalid_token"): string {
  return token ? `Bearer realm="remit", error="${error}"` : 'Bearer realm="remit"';
}

export function challengeAfter(refusal: Refusal, token: string): string {
  return refusal instanceof BadProof ? PROOF_CHALLENGE : challengeFor(token);
}
