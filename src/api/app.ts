import { STATUS_CODES } from "node:http";
import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import type { Deployment } from "../deployment/deployment.ts";
import { bearerToken, challengeFor, readBody } from "../mcp/http-body.ts";
import { JsonDepthError, parseJson, stringifyJson } from "../model/json.ts";
import type { Limits } from "../model/limits.ts";
import { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { StoreError } from "../store/store.ts";
import { authorize } from "./access.ts";
import { ROUTES } from "./routes.ts";

type Env = { Bindings: HttpBindings };

export function createApi(deployment: Deployment): Hono<Env> {
  const app = new Hono<Env>();
  for (const route of ROUTES) {
    app.on(route.method, route.path, async (context) => {
      const { headers } = context.env.incoming;
      const path = context.req.param() as Record<string, string>;
      const caller = await authorize(deployment, route, headers, path);
      const body = route.method === "POST" ? await readJson(context, deployment.policy.limits) : undefined;
      const reply = await route.handle({
        deployment,
        ...caller,
        path,
        query: context.req.query(),
        body,
        idempotencyKey: headers["idempotency-key"]?.toString(),
      });
      return route.status === 204
        ? new Response(null, { status: 204 })
        : json(route.status, "application/json", reply);
    });
  }
  app.notFound(() => problem(404, "not_found", "There is no such route."));
  app.onError((error, context) => {
    if (error instanceof RequestError) return problem(error.status, error.code, error.message);
    if (error instanceof StoreError)
      return problem(503, deployment.gateway.refusalFor(error).code, "The store cannot be reached.");
    if (error instanceof Refusal) {
      const detail = `Refused: ${error.message}`;
      if (error.concernsToken)
        return problem(401, error.code, detail, {
          "www-authenticate": challengeFor(bearerToken(context.req.header("authorization"))),
        });
      return problem(error.code === "overloaded" ? 429 : 503, error.code, detail, {
        "retry-after": String(error.details.retryAfterSeconds),
      });
    }
    deployment.site.log(`Internal error: ${error.stack}`);
    return problem(500, "internal_error", "Internal error.");
  });
  return app;
}

async function readJson(context: Context<Env>, limits: Limits): Promise<unknown> {
  const text = await readBody(context.env.incoming, limits.request_bytes);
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

function json(status: number, type: string, body: unknown, headers?: Record<string, string>): Response {
  return new Response(stringifyJson(body), {
    status,
    headers: { "content-type": type, "cache-control": "no-store", ...headers },
  });
}

/** RFC 9457. */
function problem(status: number, code: string, detail: string, headers?: Record<string, string>): Response {
  return json(
    status,
    "application/problem+json",
    { title: STATUS_CODES[status], status, code, detail },
    headers,
  );
}
