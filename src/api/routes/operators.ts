import { z } from "zod";
import { claimFor, earlierReply } from "../../broker/once.ts";
import { readRequest, revocationRequest, rotationRequest } from "../../broker/requests.ts";
import { listRevocations, restore, revoke } from "../../broker/revocations.ts";
import { time } from "../replies.ts";
import { type Route, route } from "../route.ts";

const target = z.object(revocationRequest.shape);

export const OPERATOR_ROUTES: Route[] = [
  route("GET /v1/revocations", {
    name: "listRevocations",
    summary: "List what is revoked",
    access: "operator",
    status: 200,
    reply: z.object({ revocations: z.array(target.extend({ revoked_at: time })) }),
    handle: async ({ deployment }) => ({ revocations: await listRevocations(deployment.site.state.store) }),
  }),
  route("POST /v1/revocations", {
    name: "revoke",
    summary: "Stop all calls under a grant, run, budget, agent, server or user",
    access: "operator",
    body: revocationRequest,
    status: 201,
    reply: target.extend({ grants: z.int().describe("How many live grants it reached.") }),
    handle: ({ deployment: { site }, caller, body }) =>
      revoke(site.state.store, readRequest(revocationRequest, body), caller, site.config.spec),
  }),
  route("DELETE /v1/revocations/:kind/:id", {
    name: "restore",
    summary: "Allow new grants again",
    access: "operator",
    status: 204,
    handle: ({ deployment, caller, path }) =>
      restore(deployment.site.state.store, readRequest(revocationRequest, { ...path }), caller),
  }),
  route("POST /v1/keys/rotate", {
    name: "rotateKey",
    summary: "Sign with a new key from now on",
    access: "operator",
    body: rotationRequest,
    keyed: true,
    status: 201,
    reply: z.object({ key: z.string() }),
    async handle({ deployment, caller, body, idempotencyKey }) {
      const { store, keyring } = deployment.site.state;
      const claim = claimFor(`operator:${caller}`, idempotencyKey, body);
      const { compromised } = readRequest(rotationRequest, body);
      const key =
        (await keyring.rotate(compromised, caller, claim)) ?? (await earlierReply(store.grants, claim));
      return { key: key as string };
    },
  }),
];
