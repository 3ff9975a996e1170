// Delegation over the HTTP API.
import { expect } from "vitest";
import type { Grant, Remit } from "./remit.ts";

/** With the parent's token; or, to isolate, with the agent's credential. */
export async function askToDelegate(remit: Remit, parent: Grant, manifest, headers?) {
  const token = manifest.isolate ? await remit.credential(parent.agent) : parent.token;
  const body = { objective: "Help.", ...manifest };
  return remit.request(`POST /v1/grants/${parent.grant}/delegations`, { token, body, headers });
}

/** Must succeed. */
export async function delegate(remit: Remit, parent: Grant, manifest, headers?): Promise<Grant> {
  const { status, text, body } = await askToDelegate(remit, parent, manifest, headers);
  expect(status, text).toBe(201);
  return { ...body, agent: parent.agent };
}

export function returnArtifact(remit: Remit, { grant, token }: Grant, artifact: unknown) {
  return remit.request(`POST /v1/grants/${grant}/artifact`, { token, body: JSON.stringify(artifact) });
}

export function readArtifact(remit: Remit, { token }: { token: string }, child: Grant) {
  return remit.request(`GET /v1/grants/${child.grant}/artifact`, { token });
}
