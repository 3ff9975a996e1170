/** The replies that several routes share. The compiler holds each handler to its schema. */
import * as z from "zod";
import { scalar } from "../config/values.ts";
import { OPEN_STATES } from "../model/plan.ts";

export const time = z.iso.datetime().meta({ pattern: undefined });
export const texts = z.array(z.string());
const members = z.record(z.string(), z.unknown());

export const grantReply = z
  .object({
    run: z.string(),
    grant: z.string(),
    step: z.string(),
    tools: texts,
    token: z.string().describe("The bearer token for /mcp."),
    expires_at: time,
    renew_at: time.describe("When the first of its tools lapses."),
  })
  .meta({ id: "Grant" });

const decision = z.object({
  kind: z.enum(["signature", "confirmation"]),
  verdict: z.enum(["approve", "reject"]),
  by: z.string(),
  time,
  reason: z.string().optional(),
  standing: z.object({ ttl_ms: z.int(), calls: z.int(), any: texts }).optional(),
  signed: z.string().optional().describe("A signature, as a JWS."),
  key: z.string().optional().describe("The thumbprint of the signer's key."),
});

export const planReply = z
  .object({
    plan: z.string(),
    hash: z.string(),
    state: z.enum([...OPEN_STATES, "executed", "rejected", "changed", "cancelled", "expired"]),
    run: z.string(),
    agent: z.string(),
    user: z.string(),
    tenant: z.string().optional(),
    step: z.string(),
    tool: z.string(),
    arguments: members.describe("Exactly what will be sent."),
    selection: members.optional().describe("The filter that a preview expanded into ids."),
    cost: z.record(z.string(), z.string()).describe("Amounts by quantity, such as spend.USD."),
    objects: z.array(z.object({ id: scalar, version: scalar.optional() })).optional(),
    expected: z.unknown().optional().describe("The preview's declared fields."),
    releases: z
      .array(z.object({ label: z.string(), to: z.string() }))
      .optional()
      .describe("Labelled data that the call would let out."),
    new_recipients: texts.optional(),
    binds: texts.describe("Which parts an approval binds."),
    needs: z.string().describe("Who must agree, in words."),
    decisions: z.array(decision),
    repeats: z.string().optional().describe("An earlier plan under which the same call was sent."),
    grant: z.string().optional(),
    standing_grant: z.string().optional(),
    created_at: time,
    expires_at: time,
    decision: z.string().optional().describe("The journal's id for the call that executed it."),
    outcome: z.enum(["running", "ok", "error", "continued", "cancelled", "not_sent", "unknown"]).optional(),
  })
  .meta({ id: "Plan" });

export const problemReply = z
  .object({
    title: z.string(),
    status: z.int(),
    code: z.string().describe("Stable, for programs."),
    detail: z.string().describe("The cause, for people."),
  })
  .meta({ id: "Problem" });
