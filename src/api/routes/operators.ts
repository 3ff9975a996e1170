import * as z from "zod";
import { claimFor, earlierReply } from "../../broker/once.ts";
import { readRequest, revocationRequest, rotationRequest } from "../../broker/requests.ts";
import { listRevocations, restore, revoke } from "../../broker/revocations.ts";
import type { RevocationTarget } from "../../model/grant.ts";
import { RequestError } from "../../model/request-error.ts";
import { time } from "../replies.ts";
import { type ApiRequest, type Route, route } from "../route.ts";

const target = z.object(revocationRequest.shape);

async function targetIn(
  { deployment, tenant }: ApiRequest<never>,
  given: unknown,
): Promise<RevocationTarget> {
  const named = readRequest(revocationRequest, given);
  if (await deployment.identities.tenancy.allows(tenant, named)) return named;
  throw new RequestError(
    "not_found",
    `The tenant "${tenant}" has no ${named.kind} "${named.id}" of its own.`,
  );
}

export const OPERATOR_ROUTES: Route[] = [
  route("GET /v1/revocations", {
    name: "listRevocations",
    summary: "List what is revoked",
    access: "operator",
    status: 200,
    reply: z.object({ revocations: z.array(target.extend({ revoked_at: time })) }),
    byTenant: true,
    handle: async ({ deployment: { site, identities }, tenant }) => ({
      revocations: await identities.tenancy.filter(
        tenant,
        await listRevocations(site.state.store),
        (named) => named,
      ),
    }),
  }),
  route("POST /v1/revocations", {
    name: "revoke",
    summary: "Stop all calls under a grant, run, budget, agent, server or user",
    access: "operator",
    body: revocationRequest,
    status: 201,
    reply: target.extend({ grants: z.int().describe("How many live grants it reached.") }),
    byTenant: true,
    async handle(request) {
      const { state, config } = request.deployment.site;
      return revoke(state.store, await targetIn(request, request.body), request.caller, config.spec);
    },
  }),
  route("DELETE /v1/revocations/:kind/:id", {
    name: "restore",
    summary: "Allow new grants again",
    access: "operator",
    status: 204,
    byTenant: true,
    handle: async (request) =>
      restore(
        request.deployment.site.state.store,
        await targetIn(request, { ...request.path }),
        request.caller,
      ),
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
