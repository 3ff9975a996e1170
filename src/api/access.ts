/** Who may call a route. Whatever this table does not list is refused. */

import type { IncomingHttpHeaders } from "node:http";
import type { Caller } from "../broker/identity/callers.ts";
import { isCredential, type Right } from "../broker/tokens.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { Rejection } from "../gateway/authenticate.ts";
import { bearerToken } from "../model/authorization.ts";
import { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { shorten } from "../model/text.ts";
import type { ApiRequest, Route } from "./route.ts";

export type Bearer = Right | "grant";

export const BEARERS_BY_ACCESS = {
  anyone: [],
  agent: ["agent"],
  operator: ["operator"],
  auditor: ["auditor"],
  approver: ["approver"],
  /** The plan's agent, or any approver. */
  plan: ["agent", "approver"],
  /** The token of the grant that the path names. */
  grant: ["grant"],
  /** Any grant's token or an agent's credential, which the broker then judges. */
  run: ["grant", "agent"],
} as const satisfies Record<string, Bearer[]>;

export type Access = keyof typeof BEARERS_BY_ACCESS;

/** A path that names one of these is open only within its tenant. */
const OWNED = ["run", "plan", "grant"];

export async function authorize(
  deployment: Deployment,
  route: Route,
  headers: IncomingHttpHeaders,
  path: Record<string, string>,
): Promise<Pick<ApiRequest, "caller" | "bearer" | "tenant" | "capability">> {
  const { authenticator, gateway } = deployment;
  const { access } = route;
  if (access === "anyone") return { caller: "" };
  const token = bearerToken(headers.authorization);
  if (access === "grant" || (access === "run" && !isCredential(token))) {
    const capability = authenticator.known(token) ?? (await authenticator.verify(token));
    if (capability instanceof Rejection) throw await gateway.reject(capability);
    const refusal = await gateway.checkLive(capability);
    if (refusal) throw refusal;
    if (access === "grant" && capability.grant.id !== path.grant)
      throw new RequestError("forbidden", "This token belongs to another grant.");
    return { caller: capability.grant.agent, bearer: "grant", capability };
  }
  const { name, rights, tenant } = await identifyCaller(
    deployment,
    token,
    headers["remit-agent"]?.toString(),
  );
  const needed: Right[] = BEARERS_BY_ACCESS[access].filter((bearer) => bearer !== "grant");
  const bearer = needed.find((right) => rights.includes(right));
  if (!bearer) throw new RequestError("forbidden", `This needs an ${needed.join("'s or ")}'s credential.`);
  if (tenant !== undefined) await checkTenant(deployment, route, path, tenant);
  return { caller: name, bearer, tenant };
}

/** A proof that fails is recorded, and thrown as a Refusal. */
export function identifyCaller(
  { identities, gateway }: Deployment,
  token: string,
  agent?: string,
): Promise<Caller> {
  return identities.callers.identify(token, agent).catch(async (error: unknown) => {
    throw error instanceof Refusal ? await gateway.reject(new Rejection(error)) : error;
  });
}

async function checkTenant(
  { identities }: Deployment,
  { byTenant }: Route,
  path: Record<string, string>,
  tenant: string,
): Promise<void> {
  const named = Object.entries(path).filter(([kind]) => OWNED.includes(kind));
  if (named.length === 0 && !byTenant)
    throw new RequestError("forbidden", "This concerns all tenants, and the credential is for one.");
  for (const [kind, id] of named) {
    if (!(await identities.tenancy.allows(tenant, { kind, id })))
      throw new RequestError("not_found", `There is no ${kind} ${shorten(id, 64)}.`);
  }
}
