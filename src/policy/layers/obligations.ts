/** Obligations as a Cedar annotation or an outside decision point words them. */
import * as z from "zod";
import { duration } from "../../config/values.ts";
import { exceptionRules } from "../rule.ts";
import type { Obligations } from "./question.ts";

const names = z.union([
  z.array(z.string().min(1)).min(1),
  z
    .string()
    .regex(/[^\s,]/, "names, with commas between them")
    .transform((text) =>
      text
        .split(",")
        .map((name) => name.trim())
        .filter(Boolean),
    ),
]);
const count = z.union([
  z.int().min(0),
  z
    .string()
    .regex(/^\d{1,9}$/, "a whole number")
    .transform(Number),
]);

export const obligationsSchema = z
  .strictObject({
    /** `confirm`, `user` for the signature of the run's user, or the roles that may sign. */
    approval: names.optional(),
    mask: names.optional(),
    rows: count.optional(),
    calls: count.optional(),
    expires: duration(1).optional(),
  })
  .transform(({ approval, mask, rows, calls, expires }): Obligations | undefined => {
    if ((approval ?? mask ?? rows ?? calls ?? expires) === undefined) return undefined;
    const word = approval?.join();
    const rules =
      approval && exceptionRules(word === "confirm" ? word : word === "user" ? {} : { by: approval });
    return { approval: rules, mask, rows, calls, ttlMs: expires };
  });
