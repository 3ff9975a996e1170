import { asObject, type Json, type JsonObject } from "../model/json.ts";
import { isTokenCode, REFUSAL_KEY, type RefusalCode } from "../model/refusal.ts";
import type { ToolResult } from "./types.ts";

/** A call that Remit did not make, or whose outcome it does not know. */
export class RefusalError extends Error {
  override readonly name = "RefusalError";
  readonly code: RefusalCode;
  /** The id of the journal's record. */
  readonly decision: string | undefined;
  /** With `approval_required`: the plan to wait for. */
  readonly plan: string | undefined;
  /** In seconds. */
  readonly retryAfter: number | undefined;
  /** The refusal as a tool result, for the model to read. */
  readonly result: ToolResult;

  constructor(text: string, refusal: JsonObject) {
    super(text);
    this.code = refusal.code as RefusalCode;
    this.decision = refusal.decision as string | undefined;
    this.plan = refusal.plan as string | undefined;
    this.retryAfter = refusal.retry_after as number | undefined;
    this.result = { isError: true, content: [{ type: "text", text }], _meta: { [REFUSAL_KEY]: refusal } };
  }

  /** The grant itself was turned away, before anything was sent. */
  get concernsToken(): boolean {
    return isTokenCode(this.code);
  }
}

/** The tool's server answered with a JSON-RPC error instead of a result. */
export class UpstreamError extends Error {
  override readonly name = "UpstreamError";
  readonly code: number;
  readonly data: Json | undefined;

  constructor({ code, message, data }: JsonObject) {
    super(String(message));
    this.code = Number(code);
    this.data = data;
  }
}

/** Remit gave no usable answer. A call may have run all the same: repeat it only under its idempotency key. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
}

/** The result of a tool call's reply, from either backend. */
export function resultOf({ result, error }: JsonObject): ToolResult {
  if (error) throw new UpstreamError(asObject(error));
  if (!result) throw new ConnectionError("Remit gave no result for this call.");
  const { isError, content, _meta } = asObject(result);
  const refusal = isError && asObject(_meta)[REFUSAL_KEY];
  if (refusal && Array.isArray(content))
    throw new RefusalError(String(asObject(content[0]).text), asObject(refusal));
  return result as ToolResult;
}
