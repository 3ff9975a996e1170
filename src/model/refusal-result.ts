/** A refusal as its caller reads it. */
import type { JsonObject } from "./json.ts";
import { REFUSAL_KEY, type Refusal } from "./refusal.ts";

export function refusalText({ code, message }: Refusal): string {
  return `${code === "outcome_unknown" ? "Outcome unknown" : "Refused"}: ${message}`;
}

export function refusalMeta({ code, decision, details }: Refusal): JsonObject {
  return { [REFUSAL_KEY]: { code, decision, plan: details.plan, retry_after: details.retryAfterSeconds } };
}

/** A refusal as a tool result, which a model can read and act on. */
export function refusalResult(refusal: Refusal): JsonObject {
  return {
    isError: true,
    content: [{ type: "text", text: refusalText(refusal) }],
    _meta: refusalMeta(refusal),
  };
}
