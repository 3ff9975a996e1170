/** JSON-RPC as callers send it, and Remit's answers. */

import { isNumeric, isObject, type Json, JsonDepthError, type JsonObject, parseJson } from "../model/json.ts";
import { RPC_ERROR } from "../model/protocol.ts";
import { RequestError } from "../model/request-error.ts";

export interface Message {
  /** Absent for a notification. */
  id?: Json;
  /** Absent for a response. */
  method?: string;
  params?: JsonObject;
  result?: Json;
  error?: Json;
}

/** Revision 2025-03-26 has batches. */
const MOST_IN_BATCH = 100;

/** A request that is wrong as protocol, before any question of authority. */
export class ProtocolError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly data?: JsonObject,
  ) {
    super(message);
  }

  get error(): JsonObject {
    return { code: this.code, message: this.message, data: this.data };
  }
}

/** An unexpected failure leaves as one generic error, and the operator gets the rest. */
export function errorFor(error: unknown, log: (line: string) => void): JsonObject {
  if (error instanceof ProtocolError) return error.error;
  if (error instanceof RequestError)
    return { code: RPC_ERROR.refused, message: error.message, data: { code: error.code } };
  log(`Internal error: ${error instanceof Error ? error.stack : error}`);
  return { code: RPC_ERROR.internal, message: "Internal error." };
}

export function readMessages(text: string, maxDepth: number): Message | Message[] {
  let content: Json;
  try {
    content = parseJson(text, maxDepth);
  } catch (error) {
    if (error instanceof JsonDepthError) throw new ProtocolError(RPC_ERROR.invalidRequest, error.message);
    throw new ProtocolError(RPC_ERROR.parse, "The message is not JSON.");
  }
  if (!Array.isArray(content)) return asMessage(content);
  if (content.length > 0 && content.length <= MOST_IN_BATCH) return content.map(asMessage);
  throw new ProtocolError(RPC_ERROR.invalidRequest, `A batch holds 1 to ${MOST_IN_BATCH} messages.`);
}

function asMessage(message: Json): Message {
  if (isObject(message) && message.jsonrpc === "2.0") {
    const { id, method, params } = message;
    const hasId = isNumeric(id) || typeof id === "string";
    const named = typeof method === "string" ? hasId || id === undefined : method === undefined && hasId;
    if (named && (params === undefined || isObject(params))) return message as Message;
  }
  throw new ProtocolError(RPC_ERROR.invalidRequest, "This is not a JSON-RPC 2.0 message.");
}

export function isRequest(message: Message): message is Message & { id: Json; method: string } {
  return message.id !== undefined && message.method !== undefined;
}

export function requestTooLarge(maxBytes: number): ProtocolError {
  return new ProtocolError(
    RPC_ERROR.invalidRequest,
    `The request is larger than ${maxBytes} bytes (limits.request_bytes).`,
  );
}
