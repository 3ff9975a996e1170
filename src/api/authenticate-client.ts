import type { Deployment } from "../deployment/deployment.ts";
import { bearerToken } from "../model/authorization.ts";
import { RequestError } from "../model/request-error.ts";
import { identifyCaller } from "./access.ts";

const JWT_ASSERTION = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

/** What a request to an OAuth endpoint says about its client. */
export interface ClientRequest {
  authorization: string | undefined;
  form: URLSearchParams;
}

/**
 * The agent whose orchestrator sent the request, or undefined if it offers no proof.
 * A proof that fails is recorded, and thrown as a Refusal.
 */
export async function authenticateClient(
  deployment: Deployment,
  { authorization, form }: ClientRequest,
): Promise<string | undefined> {
  const assertion = form.get("client_assertion");
  if (assertion === null && authorization === undefined) return undefined;
  if (
    assertion !== null &&
    (authorization !== undefined || form.get("client_assertion_type") !== JWT_ASSERTION)
  )
    throw new RequestError(
      "invalid_request",
      `Give either a bearer token, or a client_assertion of the type ${JWT_ASSERTION}.`,
    );
  const { name, rights, tenant } = await identifyCaller(
    deployment,
    assertion ?? bearerToken(authorization),
    form.get("client_id") ?? undefined,
  );
  if (!rights.includes("agent") || tenant !== undefined)
    throw new RequestError("forbidden", "This needs an agent's credential that is not bound to a tenant.");
  return name;
}
