/** Each way in which a request to the broker can fail, with its HTTP status. */
const STATUS = {
  invalid_request: 400,
  invalid_input: 400,
  input_missing: 400,
  forbidden: 403,
  user_not_allowed: 403,
  user_token_invalid: 403,
  login_expired: 403,
  insufficient_scope: 403,
  step_not_allowed: 403,
  scope_not_allowed: 403,
  delegation_not_allowed: 403,
  input_already_set: 403,
  revoked: 403,
  run_ended: 403,
  approver_not_allowed: 403,
  not_found: 404,
  conflict: 409,
  plan_closed: 409,
  plan_changed: 409,
  request_too_large: 413,
  idempotency_key_reused: 422,
  overloaded: 429,
  issuer_unavailable: 503,
  configuration_outdated: 503,
  draining: 503,
} as const;

export type RequestErrorCode = keyof typeof STATUS;

export class RequestError extends Error {
  constructor(
    readonly code: RequestErrorCode,
    message: string,
    /** The deciding rule, as `file:line`. */
    readonly rule?: string,
  ) {
    super(message);
  }

  get status(): number {
    return STATUS[this.code];
  }
}

/** For work that began under one version of the configuration, when another is applied. */
export function superseded(): RequestError {
  return new RequestError(
    "configuration_outdated",
    "Another configuration has just been applied. Try again.",
  );
}
