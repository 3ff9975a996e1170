/** JSON-RPC as callers send it, and Remit's answers. */
import { isNumeric, isObject, type Json, JsonDepthError, type JsonObject, parseJson } from "../model/json.ts";
import { RPC_ERROR } from "../model/protocol.ts";
import type { Refusal } from "../model/refusal.ts";

export interface Message {
  /** Absent for a notification. */
  id?: Json;
  /** Absent for a response. */
  method?: string;
  params?: JsonObject;
}

/** A request that is wrong as protocol, before any question of authority. */
export class ProtocolError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly data?: JsonObject,
  ) {
    super(message);
  }

  get reply(): { error: JsonObject } {
    return { error: { code: this.code, message: this.message, data: this.data } };
  }
}

export function readMessage(text: string, maxDepth: number): Message {
  let message: Json;
  try {
    message = parseJson(text, maxDepth);
  } catch (error) {
    if (error instanceof JsonDepthError) throw new ProtocolError(RPC_ERROR.invalidRequest, error.message);
    throw new ProtocolError(RPC_ERROR.parse, "The message is not JSON.");
  }
  if (isObject(message) && message.jsonrpc === "2.0") {
    const { id, method, params } = message;
    const hasId = isNumeric(id) || typeof id === "string";
    const named = typeof method === "string" ? hasId || id === undefined : method === undefined && hasId;
    if (named && (params === undefined || isObject(params))) return message as Message;
  }
  throw new ProtocolError(RPC_ERROR.invalidRequest, "Send one JSON-RPC 2.0 message at a time.");
}

export function requestTooLarge(maxBytes: number): ProtocolError {
  return new ProtocolError(
    RPC_ERROR.invalidRequest,
    `The request is larger than ${maxBytes} bytes (limits.request_bytes).`,
  );
}

/** A refusal as a tool result, which a model can read and act on. */
export function refusalResult({ code, message, decision, details }: Refusal): JsonObject {
  return {
    isError: true,
    content: [
      { type: "text", text: `${code === "outcome_unknown" ? "Outcome unknown" : "Refused"}: ${message}` },
    ],
    _meta: {
      "remit/refusal": { code, decision, plan: details.plan, retry_after: details.retryAfterSeconds },
    },
  };
}
