/** An approval as a signed artifact: approver, plan hash, time and decision, under the approver's own key. */
import { errors, importJWK, jwtVerify } from "jose";
import * as z from "zod";
import type { Decision } from "../../model/approval.ts";
import { RequestError } from "../../model/request-error.ts";
import { messageOf } from "../../model/text.ts";
import { rfc3339 } from "../../model/time.ts";
import type { ApproverKey } from "../../store/store.ts";
import { ALGORITHM } from "../keys.ts";
import { MAX_REASON_LENGTH } from "../requests.ts";
import type { Signatory } from "./approver-keys.ts";

const APPROVAL_TYPE = "approval+jwt";

const claimsSchema = z.object({
  sub: z.string(),
  iat: z.int(),
  plan_hash: z.string(),
  decision: z.enum(["approve", "reject"]),
  reason: z.string().max(MAX_REASON_LENGTH).optional(),
  standing: z
    .strictObject({ ttl_ms: z.int().min(1), calls: z.int().min(1), any: z.array(z.string()) })
    .optional(),
});

export type Statement = Pick<Decision, "verdict" | "reason" | "standing">;

export function signDecision(
  signatory: Signatory,
  hash: string,
  { verdict, reason, standing }: Statement,
): Promise<string> {
  return signatory.sign(APPROVAL_TYPE, { plan_hash: hash, decision: verdict, reason, standing });
}

/** The decision, if one of `keys` signed it, as its own user, for the plan with this hash. */
export async function readDecision(signed: string, hash: string, keys: ApproverKey[]): Promise<Decision> {
  let key: ApproverKey | undefined;
  let claims: z.output<typeof claimsSchema>;
  try {
    const findKey = ({ kid }: { kid?: string }): ReturnType<typeof importJWK> => {
      key = keys.find(({ id }) => id === kid);
      if (!key) throw new errors.JWKSNoMatchingKey("its key is not an approver's");
      return importJWK(key.publicJwk, ALGORITHM);
    };
    claims = claimsSchema.parse(
      (await jwtVerify(signed, findKey, { typ: APPROVAL_TYPE, algorithms: [ALGORITHM] })).payload,
    );
  } catch (error) {
    const cause = error instanceof z.ZodError ? "its claims are malformed" : messageOf(error);
    throw new RequestError("approver_not_allowed", `The signature is not valid: ${cause}.`);
  }
  if (claims.sub !== key?.user)
    throw new RequestError("approver_not_allowed", "The signature was made with another person's key.");
  if (claims.plan_hash !== hash)
    throw new RequestError("plan_changed", `${claims.sub} signed another plan than this one.`);
  const { sub: by, decision: verdict, reason, standing, iat } = claims;
  return { kind: "signature", verdict, by, time: rfc3339(iat * 1000), reason, standing, signed, key: key.id };
}
