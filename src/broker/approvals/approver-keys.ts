/** Each approver's own signing key. Remit keeps it only under that person's passphrase. */
import {
  CompactEncrypt,
  type CryptoKey,
  calculateJwkThumbprint,
  compactDecrypt,
  errors,
  exportJWK,
  generateKeyPair,
  importJWK,
  type JWTPayload,
  SignJWT,
} from "jose";
import { RequestError } from "../../model/request-error.ts";
import { now } from "../../store/clock.ts";
import type { ApproverKey, ApproverStore } from "../../store/store.ts";
import { ALGORITHM } from "../keys.ts";

const SEALING = { alg: "PBES2-HS512+A256KW", enc: "A256GCM" };
const SEALING_ROUNDS = 220_000;
const ENDORSEMENT_TYPE = "approver-key+jwt";

/** A key that its owner has unlocked. */
export class Signatory {
  private constructor(
    readonly user: string,
    readonly keyId: string,
    private readonly privateKey: CryptoKey,
  ) {}

  static async unlock({ id, user, sealed = "" }: ApproverKey, passphrase: string): Promise<Signatory> {
    try {
      const options = { keyManagementAlgorithms: [SEALING.alg], maxPBES2Count: SEALING_ROUNDS };
      const { plaintext } = await compactDecrypt(sealed, bytesOf(passphrase), options);
      return new Signatory(
        user,
        id,
        (await importJWK(JSON.parse(Buffer.from(plaintext).toString()), ALGORITHM)) as CryptoKey,
      );
    } catch (error) {
      if (!(error instanceof errors.JWEDecryptionFailed)) throw error;
      throw new RequestError("approver_not_allowed", `That is not the passphrase of ${user}'s key.`);
    }
  }

  sign(type: string, claims: JWTPayload): Promise<string> {
    return new SignJWT(claims)
      .setProtectedHeader({ typ: type, alg: ALGORITHM, kid: this.keyId })
      .setSubject(this.user)
      .setIssuedAt(new Date(now()))
      .sign(this.privateKey);
  }
}

/** Keyboards differ in how they compose the same letters. */
function bytesOf(passphrase: string): Uint8Array {
  return Buffer.from(passphrase.normalize("NFC"));
}

export async function currentKey(approvers: ApproverStore, user: string): Promise<ApproverKey> {
  const key = await approvers.current(user);
  if (!key)
    throw new RequestError(
      "approver_not_allowed",
      `${user} has no signing key. Make one with \`remit approvers add ${user}\`.`,
    );
  return key;
}

/** Makes the user's key. One that exists is replaced only if `endorser`, its owner or another approver, signs for the new one. */
export async function enrol(
  approvers: ApproverStore,
  user: string,
  passphrase: string,
  by: string,
  endorser?: Signatory,
): Promise<string> {
  const replaces = (await approvers.current(user))?.id;
  if (replaces && !endorser) {
    throw new RequestError(
      "approver_not_allowed",
      `${user} already has a key. Replacing it needs the old key or another approver.`,
    );
  }
  const pair = await generateKeyPair(ALGORITHM, { extractable: true });
  const publicJwk = await exportJWK(pair.publicKey);
  const id = await calculateJwkThumbprint(publicJwk);
  const sealed = await new CompactEncrypt(Buffer.from(JSON.stringify(await exportJWK(pair.privateKey))))
    .setProtectedHeader(SEALING)
    .setKeyManagementParameters({ p2c: SEALING_ROUNDS })
    .encrypt(bytesOf(passphrase));
  const endorsement = await endorser?.sign(ENDORSEMENT_TYPE, { approver: user, key: id, replaces });
  const record = { kind: "approver", approver: user, key: id, endorsement, by } as const;
  if (!(await approvers.enrol({ id, user, publicJwk, sealed }, replaces, record))) {
    throw new RequestError("conflict", `${user}'s key changed meanwhile. Try again.`);
  }
  return id;
}
