import * as z from "zod";
import type { Petition } from "../../broker/broker.ts";
import { capabilityRequest, renewRequest, startRequest, stepRequest } from "../../broker/requests.ts";
import { scalar } from "../../config/values.ts";
import { offerRequestTool, recordRequest } from "../../deployment/capability-requests.ts";
import { grantReply, texts, time } from "../replies.ts";
import { type ApiRequest, type Route, route } from "../route.ts";

const runReply = z
  .object({
    run: z.string(),
    agent: z.string(),
    user: z.string(),
    tenant: z.string().optional(),
    purpose: z.string().optional(),
    state: z.enum(["active", "ended", "revoked"]),
    step: z.string(),
    next: texts,
    grant: z.string(),
    inputs: z.record(z.string(), z.union([scalar, z.array(scalar)])),
    labels: z
      .array(z.object({ label: z.string(), tool: z.string(), decision: z.string() }))
      .describe("What the run has read, and the call that brought each."),
    open_plans: texts.describe("Plans that wait for a person or, approved, for their call."),
    started_at: time,
    ended_at: time.optional(),
  })
  .meta({ id: "Run" });

function petition({ caller, tenant, body, idempotencyKey }: ApiRequest<never>): Petition {
  return { agent: caller, tenant, body, idempotencyKey };
}

export const RUN_ROUTES: Route[] = [
  route("POST /v1/runs", {
    name: "startRun",
    summary: "Start a run, with a grant for its first step",
    access: "agent",
    byTenant: true,
    body: startRequest,
    keyed: true,
    status: 201,
    reply: grantReply,
    handle: (request) => request.deployment.broker.startRun(petition(request)),
  }),
  route("GET /v1/runs/:run", {
    name: "getRun",
    summary: "Read a run's state",
    access: "agent",
    status: 200,
    reply: runReply,
    handle: ({ deployment, caller, path }) => deployment.broker.describeRun(caller, path.run),
  }),
  route("DELETE /v1/runs/:run", {
    name: "endRun",
    summary: "End a run, and all its grants",
    access: "agent",
    status: 204,
    handle: ({ deployment, caller, path }) => deployment.broker.endRun(caller, path.run),
  }),
  route("POST /v1/runs/:run/steps", {
    name: "enterStep",
    summary: "Enter a step; the previous grant ends",
    access: "agent",
    body: stepRequest,
    keyed: true,
    status: 201,
    reply: grantReply,
    handle: (request) => request.deployment.broker.enterStep(request.path.run, petition(request)),
  }),
  route("POST /v1/runs/:run/renew", {
    name: "renewRun",
    summary: "Replace the current step's grant with a new one",
    access: "agent",
    body: renewRequest,
    keyed: true,
    status: 201,
    reply: grantReply,
    handle: (request) => request.deployment.broker.renew(request.path.run, petition(request)),
  }),
  route("GET /v1/runs/:run/request-tool", {
    name: "getRequestTool",
    summary: "The tool with which a model asks for another step, if one can follow",
    access: "agent",
    status: 200,
    reply: z.object({ tool: z.record(z.string(), z.unknown()).optional() }),
    handle: ({ deployment, caller, path }) => offerRequestTool(deployment, caller, path.run),
  }),
  route("POST /v1/runs/:run/requests", {
    name: "recordRequest",
    summary: "Record a model's request for another step; it grants nothing",
    access: "agent",
    body: capabilityRequest,
    status: 201,
    reply: z.object({
      request: z.string(),
      run: z.string(),
      from: z.string(),
      step: z.string(),
      reason: z.string(),
    }),
    handle: ({ deployment, caller, path, body }) => recordRequest(deployment, caller, path.run, body),
  }),
];
