/** Every route of the API, by topic. Anything that is not here is refused. */
import * as z from "zod";
import { describeApi } from "./openapi.ts";
import { type Route, route } from "./route.ts";
import { GRANT_ROUTES } from "./routes/grants.ts";
import { JOURNAL_ROUTES } from "./routes/journal.ts";
import { OPERATOR_ROUTES } from "./routes/operators.ts";
import { PLAN_ROUTES } from "./routes/plans.ts";
import { RUN_ROUTES } from "./routes/runs.ts";
import { SERVICE_ROUTES } from "./routes/service.ts";

let description: object | undefined;

const openApiRoute: Route = route("GET /openapi.json", {
  name: "getOpenApi",
  summary: "This document",
  access: "anyone",
  status: 200,
  reply: z.unknown(),
  handle: async () => (description ??= describeApi(TOPICS)),
});

const TOPICS: Record<string, Route[]> = {
  runs: RUN_ROUTES,
  plans: PLAN_ROUTES,
  grants: GRANT_ROUTES,
  operators: OPERATOR_ROUTES,
  journal: JOURNAL_ROUTES,
  service: [...SERVICE_ROUTES, openApiRoute],
};

export const ROUTES: Route[] = Object.values(TOPICS).flat();
