/** An agent's `screen` and `anomalies`. */
import * as z from "zod";
import { MINUTE_MS, SECOND_MS } from "../model/time.ts";
import { approval } from "./rule-schema.ts";
import { duration, positiveCount, text } from "./values.ts";

const reviewer = z.strictObject({
  webhook: text.describe("A URL that gets each call, and answers allow, deny or ask."),
  secret: text.describe("The webhook's signing secret: whsec_ and base64."),
  timeout: duration(1)
    .optional()
    .transform((timeoutMs) => timeoutMs ?? 5 * SECOND_MS)
    .describe("A later answer refuses the call. Default: 5s."),
  approval: approval.default("confirm").describe("Who decides when it answers ask."),
});

export const screenSchema = z
  .strictObject({
    secrets: z.boolean().default(true).describe("Refuse a call that holds a key, token or password."),
    ignore: z.array(text).default([]).describe("Findings that do not refuse, such as BasicAuth."),
    reviewer: reviewer.optional(),
    tools: z
      .array(text)
      .optional()
      .describe("The tools whose calls are checked. Default: those that reach outside parties."),
  })
  .prefault({})
  .describe("Checks on the content that calls send.");

const action = z.enum(["alert", "suspend", "off"]).default("alert");

export const anomaliesSchema = z
  .strictObject({
    burst: z
      .strictObject({
        action,
        times: z.int().min(2).default(5).describe("A burst is more than this many times the usual peak."),
        calls: positiveCount.default(120).describe("Up to this many calls in a minute are never a burst."),
        history: positiveCount.default(30).describe("Minutes with calls that must be known first."),
      })
      .prefault({}),
    refusals: z
      .strictObject({
        action,
        count: positiveCount.default(20),
        within: duration(1)
          .optional()
          .transform((withinMs) => withinMs ?? 10 * MINUTE_MS)
          .describe("Default: 10m."),
      })
      .prefault({}),
  })
  .prefault({})
  .describe("What happens when a run calls far faster than usual, or is refused again and again.");

export type ReviewerSpec = z.output<typeof reviewer>;
export type AnomaliesSpec = z.output<typeof anomaliesSchema>;
