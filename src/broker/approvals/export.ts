/** A plan with its signatures, as a file that can be checked with no server and no state. */
import * as z from "zod";
import type { Decision } from "../../model/approval.ts";
import { hashOfPlan, type Plan } from "../../model/plan.ts";
import { RequestError } from "../../model/request-error.ts";
import type { ApproverKey } from "../../store/store.ts";
import { readDecision } from "./artifact.ts";

export const exportSchema = z.strictObject({
  plan: z.record(z.string(), z.unknown()),
  hash: z.string(),
  signatures: z.array(z.string()),
});

export const keyListSchema = z.object({
  approvers: z.array(
    z.object({
      user: z.string(),
      key: z.string(),
      jwk: z.record(z.string(), z.string()),
      current: z.boolean(),
    }),
  ),
});

export type PlanExport = z.output<typeof exportSchema>;
export type KeyList = z.output<typeof keyListSchema>;

export function exportPlan({ content, hash, decisions }: Plan): PlanExport {
  return { plan: { ...content }, hash, signatures: decisions.flatMap(({ signed }) => signed ?? []) };
}

export function listKeys(keys: ApproverKey[]): KeyList {
  return {
    approvers: keys.map(({ id, user, publicJwk, sealed }) => ({
      user,
      key: id,
      jwk: publicJwk as Record<string, string>,
      current: Boolean(sealed),
    })),
  };
}

/** The keys come from the verifier, never from the export: anyone can sign with a key of their own making. */
export async function verifyExport(
  { plan, hash, signatures }: PlanExport,
  { approvers }: KeyList,
): Promise<Decision[]> {
  if (hashOfPlan(plan) !== hash)
    throw new RequestError("plan_changed", "The plan in this file does not have the hash that was signed.");
  if (signatures.length === 0) throw new RequestError("approver_not_allowed", "Nobody has signed this plan.");
  const keys = approvers.map(({ key, user, jwk }) => ({ id: key, user, publicJwk: jwk }));
  return Promise.all(signatures.map((signed) => readDecision(signed, hash, keys)));
}
