import type { IncomingMessage } from "node:http";
import { readBody } from "../mcp/http-body.ts";
import { JsonDepthError, parseJson, stringifyJson } from "../model/json.ts";
import type { Limits } from "../model/limits.ts";
import { RequestError } from "../model/request-error.ts";

export async function readJson(incoming: IncomingMessage, limits: Limits): Promise<unknown> {
  const text = await readBody(incoming, limits.request_bytes);
  if (text === undefined) {
    throw new RequestError(
      "request_too_large",
      `The request is larger than ${limits.request_bytes} bytes (limits.request_bytes).`,
    );
  }
  try {
    return text === "" ? {} : parseJson(text, limits.json_depth);
  } catch (error) {
    throw new RequestError(
      "invalid_request",
      error instanceof JsonDepthError ? error.message : "The body is not JSON.",
    );
  }
}

export function json(
  status: number,
  type: string,
  body: unknown,
  headers?: Record<string, string>,
): Response {
  return new Response(stringifyJson(body), {
    status,
    headers: { "content-type": type, "cache-control": "no-store", ...headers },
  });
}
