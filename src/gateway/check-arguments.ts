import { TOKEN_PREFIX } from "../broker/tokens.ts";
import type { JsonObject } from "../model/json.ts";
import { Refusal } from "../model/refusal.ts";
import { findViolation, type Permit } from "../model/scope.ts";

export function checkScope(permit: Permit, args: JsonObject, nowMs: number): void {
  const violation = findViolation(permit, args, nowMs);
  if (!violation) return;
  const { argument, expected } = violation;
  throw new Refusal("argument_not_allowed", `in this step, ${argument} must be ${expected}.`, { argument });
}

/** A caller's token never goes upstream, not even by the caller's own hand. */
export function checkNoToken(json: string): void {
  if (json.includes(TOKEN_PREFIX)) {
    throw new Refusal("invalid_arguments", "a Remit token cannot be passed to a tool.", {
      reason: "token_in_arguments",
    });
  }
}
