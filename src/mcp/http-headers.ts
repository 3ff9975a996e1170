import type { IncomingHttpHeaders } from "node:http";
import type { Capability } from "../gateway/capability.ts";
import type { JsonObject } from "../model/json.ts";
import { asObject } from "../model/json.ts";
import { decodeHeaderValue, mirroredValues } from "../model/mirrored-headers.ts";
import { HANDSHAKE_REVISIONS, META, RPC_ERROR, STATELESS_REVISION } from "../model/protocol.ts";
import { ProtocolError } from "./messages.ts";
import { serves, unsupportedRevision } from "./methods.ts";

/** Proxies may route on these headers, so they must say what the body says. */
export function checkHeaders(
  headers: IncomingHttpHeaders,
  method: string,
  params: JsonObject,
  { policy, scope }: Capability,
): void {
  const revision = headers["mcp-protocol-version"];
  const claimed = params._meta === undefined ? undefined : asObject(params._meta)[META.revision];
  if (claimed === undefined) {
    if (
      revision === undefined ||
      (HANDSHAKE_REVISIONS as readonly unknown[]).includes(revision) ||
      method === "initialize"
    )
      return;
    if (revision !== STATELESS_REVISION) throw unsupportedRevision(String(revision));
    throw new ProtocolError(RPC_ERROR.invalidParams, `_meta lacks ${META.revision}.`);
  }
  const tool = method === "tools/call" ? policy.catalog.byListedName.get(String(params.name)) : undefined;
  const schema = tool && scope.permits.has(tool.id) ? tool.definition?.inputSchema : undefined;
  for (const [name, value] of Object.entries({
    "mcp-protocol-version": claimed,
    // Which parameters are mirrored is known only for a method that is served.
    ...mirroredValues(method, serves(method, true) ? params : {}, schema),
  })) {
    const sent = headers[name];
    if (typeof sent !== "string" || decodeHeaderValue(sent) !== value) {
      throw new ProtocolError(
        RPC_ERROR.headerMismatch,
        `The header ${name} does not match the request's body.`,
      );
    }
  }
}
