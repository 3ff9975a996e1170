import { STATUS_CODES } from "node:http";
import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import type { Deployment } from "../deployment/deployment.ts";
import { checkPossession } from "../mcp/possession.ts";
import { bearerToken, challengeAfter } from "../model/authorization.ts";
import { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { StoreError } from "../store/store.ts";
import { authorize } from "./access.ts";
import { json, readJson } from "./json-body.ts";
import { createOAuthApi } from "./oauth.ts";
import { ROUTES } from "./routes.ts";

type Env = { Bindings: HttpBindings };

export function createApi(deployment: Deployment): Hono<Env> {
  const app = new Hono<Env>();
  for (const route of ROUTES) {
    app.on(route.method, route.path, async (context) => {
      const { headers } = context.env.incoming;
      const path = context.req.param() as Record<string, string>;
      const caller = await authorize(deployment, route, headers, path);
      if (caller.capability?.grant.jkt)
        await checkPossession(deployment, context.env.incoming, caller.capability.grant);
      const body =
        route.method === "POST" ? await readJson(context.env.incoming, deployment.policy.limits) : undefined;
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
  app.route("/", createOAuthApi(deployment));
  app.notFound(() => problem(404, "not_found", "There is no such route."));
  app.onError((error, context) => {
    if (error instanceof RequestError) return problem(error.status, error.code, error.message);
    if (error instanceof StoreError)
      return problem(503, deployment.gateway.refusalFor(error).code, "The store cannot be reached.");
    if (error instanceof Refusal) {
      const detail = `Refused: ${error.message}`;
      if (error.concernsToken)
        return problem(401, error.code, detail, {
          "www-authenticate": challengeAfter(error, bearerToken(context.req.header("authorization"))),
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

/** RFC 9457. */
function problem(status: number, code: string, detail: string, headers?: Record<string, string>): Response {
  return json(
    status,
    "application/problem+json",
    { title: STATUS_CODES[status], status, code, detail },
    headers,
  );
}
