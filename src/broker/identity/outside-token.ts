/** JWTs that others signed. */
import {
  decodeJwt,
  errors,
  type JWTPayload,
  type JWTVerifyGetKey,
  type JWTVerifyOptions,
  jwtVerify,
} from "jose";
import { Refusal } from "../../model/refusal.ts";
import { RequestError } from "../../model/request-error.ts";
import { now } from "../../store/clock.ts";

const ALGORITHMS = [
  ...["RS", "PS", "ES"].flatMap((family) => [256, 384, 512].map((bits) => family + bits)),
  "EdDSA",
  "Ed25519",
];
/** Any other type, such as a logout token's, was made for another use. */
const TYPES = ["jwt", "jose", "at+jwt", "client-authentication+jwt"];
const CLOCK_TOLERANCE_SECONDS = 30;
const MOST_CHARACTERS = 16 * 1024;

export interface Verified {
  claims: JWTPayload & { exp: number; sub: string };
  type: string;
}

/** `reason` is for the journal. */
export function invalidToken(reason: string, message: string): Refusal {
  return new Refusal("token_invalid", message, { reason });
}

/** Only chooses how to verify the token. Nothing is trusted on the strength of it. */
export function claimedIssuer(token: string): string | undefined {
  try {
    return token.length > MOST_CHARACTERS ? undefined : decodeJwt(token).iss;
  } catch {
    return undefined;
  }
}

export async function verifyOutside(
  token: string,
  keys: JWTVerifyGetKey,
  expected: Required<Pick<JWTVerifyOptions, "issuer" | "audience">> & JWTVerifyOptions,
): Promise<Verified> {
  const { payload: claims, protectedHeader } = await jwtVerify<Verified["claims"]>(token, keys, {
    ...expected,
    requiredClaims: ["exp", "sub", ...(expected.requiredClaims ?? [])],
    algorithms: ALGORITHMS,
    currentDate: new Date(now()),
    clockTolerance: CLOCK_TOLERANCE_SECONDS,
  }).catch((error: unknown) => {
    throw error instanceof RequestError ? error : refusalFor(error);
  });
  // The tolerance is for an issuer whose clock is ahead. It adds nothing to a token's life.
  if (claims.exp * 1000 <= now()) throw expired();
  if ((claims.iat ?? 0) > now() / 1000 + CLOCK_TOLERANCE_SECONDS) throw wrongClaim("iat");
  if (typeof claims.sub !== "string") throw wrongClaim("sub");
  if (claims.cnf) throw invalidToken("bound_token", "the token is bound to a key, and is no bearer token.");
  const type = String(protectedHeader.typ ?? "jwt")
    .toLowerCase()
    .replace("application/", "");
  if (!TYPES.includes(type)) throw invalidToken("wrong_typ", "the token is of another type.");
  return { claims, type };
}

/** Many issuers do not mark access tokens as RFC 9068 asks. Theirs have scopes, which ID tokens lack. */
export function checkAccessToken({ claims, type }: Verified): void {
  const hasScopes = (claims.scope ?? claims.scp) !== undefined;
  if (type !== "at+jwt" && (!hasScopes || claims.nonce !== undefined || claims.at_hash !== undefined))
    throw invalidToken("not_access_token", "this needs an access token, and an ID token is none.");
}

export function wrongClaim(claim: string): Refusal {
  return invalidToken(`wrong_${claim}`, `the token's ${claim} is missing, or is not accepted here.`);
}

function expired(): Refusal {
  return new Refusal("token_expired", "the token has expired.");
}

function refusalFor(error: unknown): Refusal {
  if (error instanceof errors.JWTExpired) return expired();
  if (error instanceof errors.JWTClaimValidationFailed) return wrongClaim(error.claim);
  return invalidToken("bad_signature", "the token's signature is not valid.");
}
