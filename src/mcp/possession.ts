import type { IncomingMessage } from "node:http";
import type { Deployment } from "../deployment/deployment.ts";
import { Rejection } from "../gateway/authenticate.ts";
import { bearerToken, isDpopScheme } from "../model/authorization.ts";
import { type Binding, checkProof } from "../model/dpop.ts";
import type { Grant } from "../model/grant.ts";
import { Refusal } from "../model/refusal.ts";
import { now } from "../store/clock.ts";

/** For a request that shows the token of a grant which is bound to a key. */
export async function checkPossession(
  deployment: Deployment,
  request: IncomingMessage,
  grant: Grant,
): Promise<void> {
  const { authorization, dpop } = request.headers;
  const proof = isDpopScheme(authorization) ? dpop?.toString() : undefined;
  await provenKey(deployment, request, proof, { token: bearerToken(authorization), jkt: grant.jkt }, grant);
}

/** The thumbprint of the key that signed the proof. A bad proof is recorded under the grant, and thrown. */
export async function provenKey(
  { url, site, gateway }: Deployment,
  { method = "", url: path }: IncomingMessage,
  proof: string | undefined,
  binding: Binding,
  grant: Grant,
): Promise<string> {
  try {
    return await checkProof({ proof, method, url: `${url}${path}` }, binding, now(), (key, lifeMs) =>
      site.state.store.calls.claim(key, lifeMs),
    );
  } catch (error) {
    throw error instanceof Refusal ? await gateway.reject(new Rejection(error, grant)) : error;
  }
}
