/** What an orchestrator or an operator may ask, whichever door it comes through. */

import * as z from "zod";
import { allowSchema } from "../config/rule-schema.ts";
import { budgetSchema } from "../config/schema.ts";
import { validate } from "../config/validate.ts";
import { duration, scalar } from "../config/values.ts";
import { REVOCABLE_KINDS } from "../model/grant.ts";
import { RequestError } from "../model/request-error.ts";
import { shorten } from "../model/text.ts";

export const MAX_REASON_LENGTH = 2000;

export const identifier = z
  .string()
  .min(1)
  .max(256)
  .regex(/^\P{Cc}*$/u, "text without control characters");
const inputs = z.record(z.string(), z.union([scalar, z.array(scalar)]));

const user_token = z.string().optional().describe("The user's ID token or access token.");

const dpop_jkt = z
  .string()
  .regex(/^[\w-]{43}$/, "a key's SHA-256 thumbprint (RFC 7638)")
  .optional()
  .describe("Binds the tokens to the DPoP key that has this thumbprint.");

export const startRequest = z
  .strictObject({
    user: identifier.optional(),
    user_token,
    tenant: identifier.optional(),
    inputs: inputs.optional(),
    dpop_jkt,
    purpose: z.string().max(1000).optional(),
    allow: allowSchema.optional(),
  })
  .meta({ anyOf: [{ required: ["user"] }, { required: ["user_token"] }] });

export const stepRequest = z.strictObject({
  step: identifier,
  user_token,
  inputs: inputs.optional(),
  allow: allowSchema.optional(),
});
export const capabilityRequest = z.strictObject({ step: z.string(), reason: z.string().max(1000) });
export const renewRequest = z.strictObject({ user_token });
export const revocationRequest = z.strictObject({ kind: z.enum(REVOCABLE_KINDS), id: identifier });
export const rotationRequest = z.strictObject({ compromised: z.boolean().default(false) });

export const manifestRequest = z.strictObject({
  objective: z.string().min(1).max(10_000),
  done_when: z.string().max(10_000).optional(),
  allow: allowSchema,
  budget: budgetSchema.optional(),
  ttl: duration(1).optional(),
  delegate: z.boolean().optional(),
  dpop_jkt,
  isolate: z.boolean().optional(),
});
export type Manifest = z.output<typeof manifestRequest>;

export const confirmRequest = z.strictObject({ hash: z.string() });
export const signatureRequest = z.strictObject({
  signed: z.string().max(65_536).describe("An approval+jwt."),
});
export const declineRequest = z.strictObject({ reason: z.string().max(MAX_REASON_LENGTH).optional() });

export function readRequest<Schema extends z.ZodType>(schema: Schema, body: unknown): z.output<Schema> {
  return validate(schema, body, (_path, cause, fix) => {
    throw new RequestError("invalid_request", shorten(`${cause} ${fix}`, 500));
  }) as z.output<Schema>;
}
