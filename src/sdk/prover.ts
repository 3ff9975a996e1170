/** Makes the DPoP proofs (RFC 9449) of one key. */
import { randomUUID } from "node:crypto";
import { calculateJwkThumbprint, exportJWK, generateKeyPair, SignJWT } from "jose";
import { PROOF_TYPE, tokenHash } from "../model/dpop.ts";

export type KeyPair = Awaited<ReturnType<typeof generateKeyPair>>;

export interface Prover {
  jkt: string;
  prove(method: string, url: string, token: string): Promise<string>;
}

const ALGORITHMS: Record<string, string> = { "P-256": "ES256", Ed25519: "EdDSA" };

/** Without a pair, it makes one whose private key cannot be exported. */
export async function createProver(pair?: KeyPair): Promise<Prover> {
  const { publicKey, privateKey } = pair ?? (await generateKeyPair("ES256"));
  const jwk = await exportJWK(publicKey);
  const alg = ALGORITHMS[jwk.crv ?? ""];
  if (!alg) throw new TypeError("`dpop` takes true, or a P-256 or Ed25519 key pair.");
  return {
    jkt: await calculateJwkThumbprint(jwk),
    prove: (htm, htu, token) =>
      new SignJWT({ htm, htu, ath: tokenHash(token), jti: randomUUID() })
        .setProtectedHeader({ typ: PROOF_TYPE, alg, jwk })
        .setIssuedAt()
        .sign(privateKey),
  };
}
