import * as z from "zod";
import type { Asker } from "../../broker/delegations.ts";
import { manifestRequest } from "../../broker/requests.ts";
import { authorizationDetails } from "../../broker/tokens.ts";
import type { Capability } from "../../gateway/capability.ts";
import type { Json } from "../../model/json.ts";
import { grantReply, texts } from "../replies.ts";
import { type ApiRequest, type Route, route } from "../route.ts";

const artifactReply = z
  .object({
    grant: z.string(),
    objective: z.string(),
    done_when: z.string().optional(),
    labels: texts.describe("Whoever reads the artifact now holds these."),
    artifact: z.unknown(),
  })
  .meta({ id: "Artifact" });

function askerOf({ caller, capability }: ApiRequest<never>): Asker {
  return { agent: caller, holds: capability?.grant };
}

export const GRANT_ROUTES: Route[] = [
  route("GET /v1/grants/:grant/scope", {
    name: "getScope",
    summary: "Read a scope that its token holds only as a hash",
    access: "grant",
    status: 200,
    reply: z.object({ sha256: z.string(), authorization_details: z.array(z.unknown()) }),
    async handle({ capability }) {
      const { scope } = capability as Capability;
      return { sha256: scope.hash, authorization_details: authorizationDetails(scope) };
    },
  }),
  route("POST /v1/grants/:grant/delegations", {
    name: "delegate",
    summary: "Start a sub-agent within this grant",
    access: "run",
    body: manifestRequest,
    keyed: true,
    status: 201,
    reply: grantReply,
    async handle(request) {
      const { delegations, authenticator } = request.deployment;
      const parent = await delegations.find(askerOf(request), request.path.grant);
      // Ends a grant that the configuration no longer allows.
      await authenticator.load(parent);
      return delegations.delegate(askerOf(request), parent, request);
    },
  }),
  route("POST /v1/grants/:grant/artifact", {
    name: "returnArtifact",
    summary: "Return a sub-agent's result; its grant ends",
    access: "grant",
    body: z.unknown(),
    status: 201,
    reply: z.object({ grant: z.string() }),
    async handle({ deployment, capability, body }) {
      const { grant } = capability as Capability;
      await deployment.delegations.finish(grant, body as Json);
      return { grant: grant.id };
    },
  }),
  route("GET /v1/grants/:grant/artifact", {
    name: "readArtifact",
    summary: "Read a sub-agent's result, and take on its labels",
    access: "run",
    status: 200,
    reply: artifactReply,
    handle: (request) => request.deployment.delegations.read(askerOf(request), request.path.grant),
  }),
];
