/** DPoP (RFC 9449): a proof, for one request, that its sender holds the key to which a token is bound. */
import { hash } from "node:crypto";
import { type CryptoKey, calculateJwkThumbprint, EmbeddedJWK, errors, type JWK, jwtVerify } from "jose";
import { LRUCache } from "lru-cache";
import { sha256 } from "./ids.ts";
import { Refusal } from "./refusal.ts";

export const PROOF_TYPE = "dpop+jwt";
export const PROOF_ALGORITHMS = ["ES256", "EdDSA", "Ed25519", "PS256", "RS256"];

/** How far a proof's `iat` may be from now, either way. */
const LEEWAY_SECONDS = 60;

/** After this, a proof that was good once is too old, and its id can be forgotten. */
export const PROOF_LIFE_MS = (2 * LEEWAY_SECONDS + 1) * 1000;

/** A request's `DPoP` header, and what that must name. */
export interface ProvenRequest {
  proof: string | undefined;
  method: string;
  url: string;
}

export const NO_PROOF: ProvenRequest = { proof: undefined, method: "", url: "" };

export interface Binding {
  /** The token that the request shows. None at the token endpoint. */
  token?: string;
  /** The key's thumbprint. Without it, any key will do. */
  jkt?: string;
}

export class BadProof extends Refusal {
  constructor(fault: string, reason: string) {
    super("token_invalid", `the DPoP proof ${fault}.`, { reason: `dpop_${reason}` });
  }
}

/** By the proof's header, which a client repeats. Importing a key costs as much as a signature. */
const keys = new LRUCache<string, { key: CryptoKey; jkt: string }>({
  maxSize: 4 * 1024 * 1024,
  sizeCalculation: (_entry, header) => header.length + 1024,
});

export function tokenHash(token: string): string {
  return hash("sha256", token, "base64url");
}

/** Returns the key's thumbprint. `isFirst` notes the proof's id, and says whether it was new. */
export async function checkProof(
  { proof, method, url }: ProvenRequest,
  { token, jkt }: Binding,
  nowMs: number,
  isFirst: (id: string, lifeMs: number) => Promise<boolean>,
): Promise<string> {
  if (!proof) throw new BadProof("is missing, or the token was not sent under the DPoP scheme", "missing");
  const header = proof.slice(0, proof.indexOf("."));
  let signer = keys.get(header);
  const { payload } = await jwtVerify(
    proof,
    async (parameters, jws) => {
      signer ??= {
        key: await EmbeddedJWK(parameters, jws),
        jkt: await calculateJwkThumbprint(parameters.jwk as JWK),
      };
      return signer.key;
    },
    { typ: PROOF_TYPE, algorithms: PROOF_ALGORITHMS, currentDate: new Date(nowMs) },
  ).catch((error: unknown) => {
    throw new BadProof(
      `is not valid${error instanceof errors.JOSEError ? ` (${error.code})` : ""}`,
      "invalid",
    );
  });
  if (!signer || (jkt !== undefined && signer.jkt !== jkt))
    throw new BadProof("is signed by another key than the token's", "key");
  keys.set(header, signer);

  const { htm, htu, ath, iat = Number.NaN, jti } = payload;
  if (htm !== method) throw new BadProof(`must have htm ${method}`, "htm");
  if (typeof htu !== "string" || targetOf(htu) === undefined || targetOf(htu) !== targetOf(url))
    throw new BadProof(`must have htu ${targetOf(url)}`, "htu");
  if (token !== undefined && ath !== tokenHash(token)) throw new BadProof("is for another token", "ath");
  if (!(Math.abs(nowMs / 1000 - iat) <= LEEWAY_SECONDS))
    throw new BadProof(`must have an iat within ${LEEWAY_SECONDS} seconds of now`, "iat");
  if (typeof jti !== "string" || jti === "") throw new BadProof("has no jti", "jti");
  if (!(await isFirst(`dpop:${sha256(`${signer.jkt} ${jti}`)}`, PROOF_LIFE_MS)))
    throw new BadProof("was already used", "replayed");
  return signer.jkt;
}

function targetOf(url: string): string | undefined {
  const parsed = URL.parse(url);
  return parsed ? parsed.origin + parsed.pathname : undefined;
}

/** The `WWW-Authenticate` header that answers a bad proof. */
export const PROOF_CHALLENGE = `DPoP error="invalid_dpop_proof", algs="${PROOF_ALGORITHMS.join(" ")}"`;
