import { RequestError } from "../../model/request-error.ts";

/** Each of OAuth's errors, with the code under which the journal has it. */
const CODES = {
  invalid_request: "invalid_request",
  invalid_client: "forbidden",
  unauthorized_client: "forbidden",
  unsupported_grant_type: "invalid_request",
  unsupported_token_type: "invalid_request",
  invalid_target: "scope_not_allowed",
  invalid_scope: "scope_not_allowed",
  invalid_authorization_details: "scope_not_allowed",
} as const;

export class OAuthError extends RequestError {
  constructor(
    readonly error: keyof typeof CODES,
    message: string,
  ) {
    super(CODES[error], message);
  }
}
