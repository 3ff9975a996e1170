/** Gives each call to a server with an `audience` a token for that call alone. */
import type { ServiceTokens } from "../broker/oauth/service-tokens.ts";
import type { ConfigSpec } from "../config/schema.ts";
import { CAPABILITY_HEADER, CAPABILITY_META } from "../model/service-token.ts";
import type { CredentialSource } from "../upstreams/credential.ts";
import type { Upstreams } from "../upstreams/upstreams.ts";

export function sendCapabilities(
  { servers }: ConfigSpec,
  { credentials }: Upstreams,
  tokens: ServiceTokens,
): void {
  for (const [server, { audience, url }] of Object.entries(servers)) {
    if (audience === undefined) continue;
    const source: CredentialSource = async ({ tool, method, args, grant, decision }) => {
      if (method !== "tools/call") return {};
      const token = await tokens.forCall(grant, { server, audience }, tool.id, args, decision);
      const carrier =
        url === undefined
          ? { meta: { [CAPABILITY_META]: token } }
          : { headers: { [CAPABILITY_HEADER]: token } };
      return { ...carrier, secrets: [token] };
    };
    credentials.set(server, [...(credentials.get(server) ?? []), source]);
  }
}
