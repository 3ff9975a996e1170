import type { Deployment } from "../deployment/deployment.ts";
import { Rejection } from "../gateway/authenticate.ts";
import { bearerToken } from "../mcp/http-body.ts";
import { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";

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
  { tokens, gateway }: Deployment,
  { authorization }: ClientRequest,
): Promise<string | undefined> {
  if (authorization === undefined) return undefined;
  const { role, name } = await tokens.verifyCredential(bearerToken(authorization)).catch(async (error) => {
    throw error instanceof Refusal ? await gateway.reject(new Rejection(error)) : error;
  });
  if (role !== "agent") throw new RequestError("forbidden", "This needs an agent's credential.");
  return name;
}
