/** The small values that the file's sections share. */

import * as z from "zod";
import { normalHostPattern } from "../model/hosts.ts";
import { ExactNumber } from "../model/json.ts";
import { moneyUnits } from "../model/meters.ts";
import { DAY_MS, DURATION, durationMs } from "../model/time.ts";

export const exactNumber = z.instanceof(ExactNumber, { error: "a number" }).meta({ type: "number" });
export const numeric = z.union([z.number(), exactNumber]);
export const money = numeric.refine(
  (amount) => moneyUnits(amount.toString()) !== undefined,
  "a decimal number, at least 0",
);
export const scalar = z.union([z.string(), z.number(), exactNumber, z.boolean()]);
export const count = z.int().min(0);
export const positiveCount = z.int().min(1);
export const text = z.string().min(1);

export const name = z
  .string()
  .regex(/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_-]{0,63}$/u, "a name of at most 64 letters, digits, _ and -")
  .meta({ pattern: undefined });

export const currency = z.string().regex(/^[A-Z][A-Z\d]{2,9}$/, "a currency code in capitals, such as USD");

export const hostPattern = z
  .string()
  .refine(
    (host) => normalHostPattern(host) !== undefined,
    "a host such as example.com, *.example.com or localhost:3000",
  );

const DURATION_HINT = "a duration such as 30s, 5m, 2h or 7d";

export function duration(maxDays: number): z.ZodType<number, string> {
  return z
    .string({ error: DURATION_HINT })
    .regex(DURATION, DURATION_HINT)
    .transform(durationMs)
    .refine(
      (lengthMs) => lengthMs > 0 && lengthMs <= maxDays * DAY_MS,
      `longer than 0 and at most ${maxDays}d`,
    );
}

export function oneOrMore<Item extends z.ZodType>(item: Item): z.ZodUnion<readonly [Item, z.ZodArray<Item>]> {
  return z.union([item, z.array(item).min(1)]);
}

/** A map that may be left out or left empty. */
export function section<Key extends z.ZodString, Value extends z.ZodType>(
  key: Key,
  value: Value,
): z.ZodType<Record<string, z.output<Value>>> {
  return z
    .record(key, value)
    .nullish()
    .transform((entries) => (entries ?? {}) as Record<string, z.output<Value>>);
}
