/** Credentials that are chosen for one call, rather than for a connection. */
import type { Grant } from "../model/grant.ts";
import { type JsonObject, mapScalars } from "../model/json.ts";
import { MASK } from "../model/secrets.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Reply } from "./caller.ts";
import { UpstreamFailure } from "./upstream.ts";

/** A call that was admitted, and is about to be sent. */
export interface AdmittedCall {
  tool: Tool;
  method: string;
  /** As checked, and as they will be sent. */
  args: JsonObject;
  grant: Grant;
  decision: string;
}

export interface CallCredential {
  /** For a server over HTTP. Names are in lower case, and replace the connection's own. */
  headers?: Record<string, string>;
  /** Added to the request's `_meta`. */
  meta?: JsonObject;
  /** Those that last for this call only, and so are not worth the redactor's keeping. */
  secrets?: string[];
}

/** May throw an `UpstreamFailure` that is `unsent`, to say why there is none. */
export type CredentialSource = (call: AdmittedCall) => Promise<CallCredential>;

/** Any failure leaves the call unsent, so that its charges are given back. */
export async function credentialFor(
  sources: CredentialSource[],
  call: AdmittedCall,
): Promise<CallCredential> {
  const joined: CallCredential = {};
  try {
    for (const source of sources) {
      const { headers, meta, secrets } = await source(call);
      if (secrets) joined.secrets = [...(joined.secrets ?? []), ...secrets];
      if (headers) joined.headers = { ...joined.headers, ...headers };
      if (meta) joined.meta = { ...joined.meta, ...meta };
    }
  } catch (error) {
    if (error instanceof UpstreamFailure) throw error;
    throw new UpstreamFailure("unsent", "was not asked: Remit could not get a credential for it");
  }
  return joined;
}

export function withoutEcho(reply: Reply, credential: CallCredential | undefined): Reply {
  const secrets = credential?.secrets;
  if (!secrets) return reply;
  const mask = (text: string): string =>
    secrets.reduce((masked, secret) => masked.replaceAll(secret, MASK), text);
  return mapScalars(reply, (scalar) => (typeof scalar === "string" ? mask(scalar) : scalar), mask) as Reply;
}
