/** The MCP methods that Remit serves. Any other is unknown here, and never reaches a server. */
import type { Capability } from "../gateway/capability.ts";
import type { Gateway } from "../gateway/gateway.ts";
import { asObject, isObject, type JsonObject } from "../model/json.ts";
import {
  HANDSHAKE_REVISIONS,
  IMPLEMENTATION,
  META,
  RPC_ERROR,
  STATELESS_REVISION,
} from "../model/protocol.ts";
import type { Refusal } from "../model/refusal.ts";
import { shorten } from "../model/text.ts";
import type { Exchange, Reply } from "../upstreams/upstream.ts";
import { ProtocolError } from "./messages.ts";

const CAPABILITIES = { tools: {} };
const NOT_CACHEABLE = { ttlMs: 0, cacheScope: "private" };

export function isStateless(params: JsonObject): boolean {
  const revision = isObject(params._meta) ? params._meta[META.revision] : undefined;
  if (revision === undefined) return false;
  if (revision !== STATELESS_REVISION) throw unsupportedRevision(String(revision));
  return true;
}

export function unsupportedRevision(requested: string): ProtocolError {
  const data = { supported: [STATELESS_REVISION, ...HANDSHAKE_REVISIONS], requested: shorten(requested, 40) };
  return new ProtocolError(RPC_ERROR.unsupportedRevision, "Unsupported protocol version", data);
}

export function answer(
  gateway: Gateway,
  capability: Capability,
  method: string,
  params: JsonObject,
  exchange: Exchange,
): Promise<Reply | Refusal> {
  const { name, arguments: args, _meta: meta } = params;
  if (method !== "tools/call" || typeof name !== "string")
    return answerLocally(gateway, capability, method, params);
  return gateway.callTool(
    capability,
    { name, args: args ?? {}, meta: isObject(meta) ? meta : undefined },
    exchange,
  );
}

async function answerLocally(
  gateway: Gateway,
  capability: Capability,
  method: string,
  params: JsonObject,
): Promise<Reply | Refusal> {
  const refusal = await gateway.checkLive(capability);
  if (refusal) return refusal;
  switch (method) {
    case "initialize": {
      const protocolVersion =
        HANDSHAKE_REVISIONS.find((known) => known === params.protocolVersion) ?? HANDSHAKE_REVISIONS[0];
      return { result: { protocolVersion, capabilities: CAPABILITIES, serverInfo: IMPLEMENTATION } };
    }
    case "server/discover":
      return {
        result: { supportedVersions: [STATELESS_REVISION], capabilities: CAPABILITIES, ...NOT_CACHEABLE },
      };
    case "ping":
      return { result: {} };
    case "tools/list":
      return { result: { tools: gateway.listTools(capability), ...(isStateless(params) && NOT_CACHEABLE) } };
    case "tools/call":
      throw new ProtocolError(RPC_ERROR.invalidParams, "tools/call needs the tool's name.");
    default:
      throw new ProtocolError(RPC_ERROR.methodNotFound, `Remit does not serve ${shorten(method, 64)}.`);
  }
}

/** The members that every result has in the stateless revision. */
export function inStatelessForm(reply: Reply): Reply {
  if (!reply.result) return reply;
  return {
    result: {
      resultType: "complete",
      ...reply.result,
      _meta: { ...asObject(reply.result._meta), [META.serverInfo]: IMPLEMENTATION },
    },
  };
}
