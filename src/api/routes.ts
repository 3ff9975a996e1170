/** Every route of the API, with who may call it. Anything that is not here is refused. */

import { attest, cancelPlan, findPlan } from "../broker/approvals/decide.ts";
import { viewPlan } from "../broker/approvals/view.ts";
import type { Petition } from "../broker/broker.ts";
import type { Asker } from "../broker/delegations.ts";
import { claimFor, earlierReply } from "../broker/once.ts";
import {
  confirmRequest,
  declineRequest,
  readRequest,
  revocationRequest,
  rotationRequest,
} from "../broker/requests.ts";
import { listRevocations, restore, revoke } from "../broker/revocations.ts";
import { authorizationDetails } from "../broker/tokens.ts";
import type { Deployment } from "../deployment/deployment.ts";
import type { Capability } from "../gateway/capability.ts";
import type { Json } from "../model/json.ts";

export interface ApiRequest {
  deployment: Deployment;
  /** The agent's or operator's name. */
  caller: string;
  /** For a route that a grant's token opens. */
  capability?: Capability;
  path: Record<string, string>;
  body: unknown;
  idempotencyKey?: string;
}

export interface Route {
  method: "GET" | "POST" | "DELETE";
  path: string;
  /** `grant`: the token of the grant that the path names. `run`: any grant's token or an agent's credential, which the broker then judges. */
  access: "anyone" | "agent" | "operator" | "grant" | "run";
  status: 200 | 201 | 204;
  handle(request: ApiRequest): Promise<unknown>;
}

function route(
  request: `${Route["method"]} /${string}`,
  access: Route["access"],
  status: Route["status"],
  handle: Route["handle"],
): Route {
  const [method, path] = request.split(" ") as [Route["method"], string];
  return { method, path, access, status, handle };
}

function petition({ caller, body, idempotencyKey }: ApiRequest): Petition {
  return { agent: caller, body, idempotencyKey };
}

function askerOf({ caller, capability }: ApiRequest): Asker {
  return { agent: caller, holds: capability?.grant };
}

export const ROUTES: Route[] = [
  route("GET /healthz", "anyone", 200, async ({ deployment }) => {
    await deployment.site.state.store.keys.current();
    return { status: "ok" };
  }),
  route("GET /.well-known/jwks.json", "anyone", 200, ({ deployment }) =>
    deployment.site.state.keyring.jwks(),
  ),

  route("POST /v1/runs", "agent", 201, (request) => request.deployment.broker.startRun(petition(request))),
  route("GET /v1/runs/:run", "agent", 200, ({ deployment, caller, path }) =>
    deployment.broker.describeRun(caller, path.run ?? ""),
  ),
  route("DELETE /v1/runs/:run", "agent", 204, ({ deployment, caller, path }) =>
    deployment.broker.endRun(caller, path.run ?? ""),
  ),
  route("POST /v1/runs/:run/steps", "agent", 201, (request) =>
    request.deployment.broker.enterStep(request.path.run ?? "", petition(request)),
  ),
  route("POST /v1/runs/:run/renew", "agent", 201, (request) =>
    request.deployment.broker.renew(request.path.run ?? "", petition(request)),
  ),

  route("GET /v1/plans/:plan", "agent", 200, async ({ deployment, caller, path }) =>
    viewPlan(await findPlan(deployment.plans, path.plan ?? "", caller)),
  ),
  route("POST /v1/plans/:plan/confirm", "agent", 200, async ({ deployment, caller, path, body }) => {
    const { hash } = readRequest(confirmRequest, body);
    return viewPlan(
      await attest(
        deployment.plans,
        path.plan ?? "",
        caller,
        `agent:${caller}`,
        { verdict: "approve" },
        hash,
      ),
    );
  }),
  route("POST /v1/plans/:plan/decline", "agent", 200, async ({ deployment, caller, path, body }) => {
    const statement = { verdict: "reject", ...readRequest(declineRequest, body) } as const;
    return viewPlan(await attest(deployment.plans, path.plan ?? "", caller, `agent:${caller}`, statement));
  }),
  route("DELETE /v1/plans/:plan", "agent", 204, ({ deployment, caller, path }) =>
    cancelPlan(deployment.plans, path.plan ?? "", caller),
  ),

  route("GET /v1/grants/:grant/scope", "grant", 200, async ({ capability }) => {
    const { scope } = capability as Capability;
    return { sha256: scope.hash, authorization_details: authorizationDetails(scope) };
  }),

  route("POST /v1/grants/:grant/delegations", "run", 201, async (request) => {
    const { delegations, authenticator } = request.deployment;
    const parent = await delegations.find(askerOf(request), request.path.grant ?? "");
    // Ends a grant that the configuration no longer allows.
    await authenticator.load(parent);
    return delegations.delegate(askerOf(request), parent, request);
  }),
  route("POST /v1/grants/:grant/artifact", "grant", 201, async ({ deployment, capability, body }) => {
    const { grant } = capability as Capability;
    await deployment.delegations.finish(grant, body as Json);
    return { grant: grant.id };
  }),
  route("GET /v1/grants/:grant/artifact", "run", 200, (request) =>
    request.deployment.delegations.read(askerOf(request), request.path.grant ?? ""),
  ),

  route("GET /v1/revocations", "operator", 200, async ({ deployment }) => ({
    revocations: await listRevocations(deployment.site.state.store),
  })),
  route("POST /v1/revocations", "operator", 201, ({ deployment: { site }, caller, body }) =>
    revoke(site.state.store, readRequest(revocationRequest, body), caller, site.config.spec),
  ),
  route("DELETE /v1/revocations/:kind/:id", "operator", 204, ({ deployment, caller, path }) =>
    restore(deployment.site.state.store, readRequest(revocationRequest, { ...path }), caller),
  ),
  route("POST /v1/keys/rotate", "operator", 201, async ({ deployment, caller, body, idempotencyKey }) => {
    const { store, keyring } = deployment.site.state;
    const claim = claimFor(`operator:${caller}`, idempotencyKey, body);
    const { compromised } = readRequest(rotationRequest, body);
    return {
      key: (await keyring.rotate(compromised, caller, claim)) ?? (await earlierReply(store.grants, claim)),
    };
  }),
];
