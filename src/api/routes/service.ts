import { z } from "zod";
import { type Route, route } from "../route.ts";

export const SERVICE_ROUTES: Route[] = [
  route("GET /healthz", {
    name: "checkHealth",
    summary: "Check that the store answers",
    access: "anyone",
    status: 200,
    reply: z.object({ status: z.literal("ok") }),
    async handle({ deployment }) {
      await deployment.site.state.store.keys.current();
      return { status: "ok" as const };
    },
  }),
  route("GET /.well-known/jwks.json", {
    name: "getKeys",
    summary: "Read the public keys that verify tokens",
    access: "anyone",
    status: 200,
    reply: z.object({ keys: z.array(z.unknown()).describe("JSON Web Keys (RFC 7517).") }),
    handle: ({ deployment }) => deployment.site.state.keyring.jwks(),
  }),
];
