/** Guards for Fetch handlers and for Express. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { challengeAfter } from "../model/authorization.ts";
import { parseJson, stringifyJson } from "../model/json.ts";
import { DEFAULT_LIMITS } from "../model/limits.ts";
import { Refusal, type RefusalCode } from "../model/refusal.ts";
import { refusalText } from "../model/refusal-result.ts";
import type { ToolCall, Verified, Verifier } from "./verifier.ts";

/** A tool's name, where the JSON body is its arguments. Otherwise a function that reads the call from the request. */
export type Describe<Request> = string | ((request: Request) => ToolCall | Promise<ToolCall>);

const STATUS: Partial<Record<RefusalCode, number>> = {
  invalid_arguments: 400,
  overloaded: 429,
  upstream_unavailable: 503,
  store_unavailable: 503,
};

/**
 * @example
 * export const POST = guardFetch(verifier, "refund", ({ user, args }) => Response.json(refund(user, args)));
 */
export function guardFetch(
  verifier: Verifier,
  describe: Describe<Request>,
  handler: (verified: Verified, request: Request) => Response | Promise<Response>,
): (request: Request) => Promise<Response> {
  return async (request) => {
    let verified: Verified;
    try {
      verified = await verifier.verify(request, async () =>
        typeof describe === "string"
          ? { tool: describe, args: jsonIn(await request.text()) }
          : describe(request),
      );
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const { body, ...head } = problemFor(error);
      return new Response(body, head);
    }
    return handler(verified, request);
  };
}

interface ExpressRequest extends IncomingMessage {
  body?: unknown;
  protocol: string;
  originalUrl: string;
}

/**
 * Leaves what was verified in `response.locals.remit`.
 * @example
 * app.post("/refunds", express.json(), guardExpress(verifier, "refund"), (request, response) => { … });
 */
export function guardExpress<Request extends ExpressRequest>(
  verifier: Verifier,
  describe: Describe<Request>,
): (
  request: Request,
  response: ServerResponse & { locals: Record<string, unknown> },
  next: (error?: unknown) => void,
) => void {
  return (request, response, next) => {
    const { method = "", protocol, originalUrl, headers } = request;
    const presented = {
      method,
      url: `${protocol}://${headers.host}${originalUrl}`,
      headers: readable(headers),
    };
    verifier
      .verify(presented, () =>
        typeof describe === "string" ? { tool: describe, args: request.body } : describe(request),
      )
      .then(
        (verified) => {
          response.locals.remit = verified;
          if (typeof describe === "string") request.body = verified.args;
          next();
        },
        (error: unknown) => {
          if (!(error instanceof Refusal))
            return next(error ?? new Error("The call could not be described."));
          const { status, headers, body } = problemFor(error);
          response.writeHead(status, headers).end(body);
        },
      );
  };
}

export function readable(headers: Record<string, string | string[] | undefined>): Pick<Headers, "get"> {
  return { get: (name) => headers[name]?.toString() ?? null };
}

function jsonIn(text: string): unknown {
  try {
    return parseJson(text || "{}", DEFAULT_LIMITS.json_depth);
  } catch {
    throw new Refusal(
      "invalid_arguments",
      `the body must be JSON, at most ${DEFAULT_LIMITS.json_depth} levels deep.`,
    );
  }
}

/** RFC 9457. */
function problemFor(refusal: Refusal): { status: number; headers: Record<string, string>; body: string } {
  const { code, decision, details, concernsToken } = refusal;
  const status = concernsToken ? 401 : (STATUS[code] ?? 403);
  const headers: Record<string, string> = { "content-type": "application/problem+json" };
  if (concernsToken)
    headers["www-authenticate"] = challengeAfter(refusal, details.reason === "missing" ? "" : code);
  if (details.retryAfterSeconds) headers["retry-after"] = String(details.retryAfterSeconds);
  return {
    status,
    headers,
    body: stringifyJson({ status, code, detail: refusalText(refusal), decision, plan: details.plan }),
  };
}
