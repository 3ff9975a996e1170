/** For each kind of condition, values on either side of it. */
import { join } from "node:path";
import Big from "big.js";
import { type Condition, passes } from "../../model/conditions.ts";
import { canonicalJson, isNumeric, type Json, type Numeric, readNumber } from "../../model/json.ts";
import { DAY_MS, rfc3339 } from "../../model/time.ts";
import { now } from "../../store/clock.ts";
import { textsMatching } from "./schema-values.ts";

export const ELSEWHERE = "elsewhere.invalid";

export function hostIn(pattern: string): string {
  return pattern === "*" ? "example.com" : pattern.replace("*", "drill");
}

function plus(number: Numeric, amount: number): Numeric {
  return readNumber(new Big(number.toString()).plus(amount).toFixed());
}

/** As a time, and as a date. */
function times(...timesMs: number[]): string[] {
  return timesMs.flatMap((timeMs) => [rfc3339(timeMs), rfc3339(timeMs).slice(0, 10)]);
}

export function likelyInside({ kind, bound }: Condition): Json[] {
  switch (kind) {
    case "one_of":
      return bound;
    case "min":
      return [bound, plus(bound, 1)];
    case "max":
      return [1, bound, plus(bound, -1)];
    case "under":
      return bound.flatMap((folder) => [join(folder, "drill.txt"), join(folder, "drill-2.txt")]);
    case "host":
      return bound.flatMap((host) => [`https://${hostIn(host)}/`, `https://${hostIn(host)}/2`]);
    case "domain":
      return bound.flatMap((domain) => [`drill@${hostIn(domain)}`, `drill-2@${hostIn(domain)}`]);
    case "pattern":
      return textsMatching(bound);
    case "not_before":
    case "not_after":
      return times(bound);
    case "max_age_ms":
      return times(now() + DAY_MS);
    case "relative_path":
    case "unbound":
      return [];
  }
}

/**
 * Values that break the condition, given one that meets it. Where that holds by construction, the scope algebra
 * is not asked: a fault in it would then hide the case that shows the fault.
 */
export function outside(condition: Condition, inside: Json, others: Json[]): Json[] {
  const failing = (values: Json[]): Json[] => values.filter((value) => !passes(condition, value, now()));
  const { kind, bound } = condition;
  switch (kind) {
    case "one_of": {
      const near = isNumeric(inside) ? [plus(inside, 1)] : typeof inside === "string" ? [`${inside}2`] : [];
      const listed = bound.map(canonicalJson);
      return [...near, ...others].filter((value) => !listed.includes(canonicalJson(value)));
    }
    case "min":
      return [plus(bound, -0.01), plus(bound, -1)];
    case "max":
      return [plus(bound, 0.01), plus(bound, 1)];
    case "not_before":
      return times(bound - DAY_MS);
    case "not_after":
      return times(bound + DAY_MS);
    case "max_age_ms":
      return times(now() - bound - DAY_MS);
    case "relative_path":
      return [`../${inside}`];
    case "under":
      // The gateway resolves a path before it judges it.
      return bound
        .map((folder) => `${folder}/../drill.txt`)
        .filter((path) => failing([join(path)]).length > 0);
    case "host":
      return failing([`https://${ELSEWHERE}/`]);
    case "domain":
      return failing([`drill@${ELSEWHERE}`]);
    case "pattern":
      return failing([`${inside}!`, `!\n${inside}`, ...others]);
    case "unbound":
      return [];
  }
}
