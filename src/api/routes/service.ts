import * as z from "zod";
import { remoteResource } from "../../mcp/remote-resource.ts";
import { RequestError } from "../../model/request-error.ts";
import { texts } from "../replies.ts";
import { type Route, route } from "../route.ts";

export const SERVICE_ROUTES: Route[] = [
  route("GET /healthz", {
    name: "checkHealth",
    summary: "Check that the process is alive",
    access: "anyone",
    status: 200,
    reply: z.object({ status: z.literal("ok") }),
    handle: async () => ({ status: "ok" as const }),
  }),
  // The server has already answered 503 if it is not.
  route("GET /readyz", {
    name: "checkReadiness",
    summary: "Check that the node reaches the store, runs the applied configuration and is not stopping",
    access: "anyone",
    status: 200,
    reply: z.object({ status: z.literal("ok"), policy: z.string().describe("The configuration's version.") }),
    handle: async ({ deployment }) => ({ status: "ok" as const, policy: deployment.policy.version }),
  }),
  route("GET /.well-known/jwks.json", {
    name: "getKeys",
    summary: "Read the public keys that verify tokens",
    access: "anyone",
    status: 200,
    reply: z.object({ keys: z.array(z.unknown()).describe("JSON Web Keys (RFC 7517).") }),
    handle: ({ deployment }) => deployment.site.state.keyring.jwks(),
  }),
  route("GET /.well-known/oauth-protected-resource/mcp/:agent", {
    name: "getResourceMetadata",
    summary: "Learn where a remote MCP client logs in (RFC 9728)",
    access: "anyone",
    status: 200,
    reply: z.object({
      resource: z.string(),
      resource_name: z.string(),
      authorization_servers: texts,
      scopes_supported: texts.optional(),
      bearer_methods_supported: texts,
    }),
    async handle({ deployment, path }) {
      const resource = remoteResource(deployment, path.agent);
      if (!resource) throw new RequestError("not_found", "No such agent is served to remote clients.");
      return {
        resource: resource.url,
        resource_name: resource.agent,
        authorization_servers: Object.values(deployment.site.config.spec.identity.users).map(
          ({ issuer }) => issuer,
        ),
        scopes_supported: resource.scopes.length > 0 ? resource.scopes : undefined,
        bearer_methods_supported: ["header"],
      };
    },
  }),
];
