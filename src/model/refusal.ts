/** Codes that a door answers with HTTP 401. */
const TOKEN_CODES = ["token_invalid", "token_expired", "grant_ended"] as const;

export const REFUSAL_CODES = [
  ...TOKEN_CODES,
  "tool_not_granted",
  "tool_changed",
  "invalid_arguments",
  "argument_not_allowed",
  "query_not_allowed",
  "policy_denied",
  "budget_exceeded",
  "flow_denied",
  "approval_required",
  "approval_rejected",
  "plan_changed",
  "destination_not_allowed",
  "server_revoked",
  "upstream_unavailable",
  "outcome_unknown",
  "store_unavailable",
  "overloaded",
] as const;

/** The key of `_meta` under which a tool result carries a refusal. */
export const REFUSAL_KEY = "remit/refusal";

export type RefusalCode = (typeof REFUSAL_CODES)[number];

export interface RefusalDetails {
  /** For the journal only: what the caller must not be able to tell apart. */
  reason?: string;
  /** The deciding rule, as `file:line`. */
  rule?: string;
  /** The argument at fault. */
  argument?: string;
  plan?: string;
  retryAfterSeconds?: number;
}

/** A call that Remit will not make. The message is for the model, and completes "Refused: ". */
export class Refusal extends Error {
  /** The id of the journal's record. */
  decision: string | undefined;

  constructor(
    readonly code: RefusalCode,
    message: string,
    readonly details: RefusalDetails = {},
  ) {
    super(message);
  }

  get concernsToken(): boolean {
    return isTokenCode(this.code);
  }
}

export function isTokenCode(code: RefusalCode): boolean {
  return (TOKEN_CODES as readonly string[]).includes(code);
}
