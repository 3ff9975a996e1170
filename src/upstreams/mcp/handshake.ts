/** Finds out which revision a server speaks, and what it offers. */
import type { Launch } from "../../config/launch.ts";
import { asArray, type JsonObject } from "../../model/json.ts";
import { encodeHeaderValue, mirroredValues } from "../../model/mirrored-headers.ts";
import { HANDSHAKE_REVISIONS, IMPLEMENTATION, META, STATELESS_REVISION } from "../../model/protocol.ts";
import { shorten } from "../../model/text.ts";
import { UpstreamFailure } from "../upstream.ts";
import type { Rpc } from "./rpc.ts";

/** An older server may stay silent on a request that it does not know. */
const PROBE_MS = 10_000;

const CLIENT_CAPABILITIES = {
  sampling: {},
  elicitation: { form: {}, url: {} },
  roots: { listChanged: true },
};

export interface Greeting {
  revision: string;
  /** The server's answer, with its capabilities and instructions. */
  offer: JsonObject;
}

export function envelope(capabilities: JsonObject, logLevel?: string): JsonObject {
  return {
    [META.revision]: STATELESS_REVISION,
    [META.clientInfo]: IMPLEMENTATION,
    [META.clientCapabilities]: capabilities,
    [META.logLevel]: logLevel,
  };
}

export function statelessHeaders(
  method: string,
  params: JsonObject,
  definition?: JsonObject,
): Record<string, string> {
  const mirrored = Object.entries(mirroredValues(method, params, definition?.inputSchema));
  return {
    "mcp-protocol-version": STATELESS_REVISION,
    ...Object.fromEntries(mirrored.map(([name, value]) => [name, encodeHeaderValue(value)])),
  };
}

/** Tries the preferred kind of revision first, and the other if the server declines. */
export async function shakeHands(rpc: Rpc, launch: Launch, preferStateless: boolean): Promise<Greeting> {
  const first = await (preferStateless ? discover : initialize)(rpc, launch).catch(asFailure);
  if (!(first instanceof UpstreamFailure)) return first;
  if (!preferStateless && first.delivery !== "rejected") throw first;
  const second = await (preferStateless ? initialize : discover)(rpc, launch).catch(asFailure);
  if (!(second instanceof UpstreamFailure)) return second;
  throw preferStateless ? second : first;
}

function asFailure(error: unknown): UpstreamFailure {
  if (error instanceof UpstreamFailure) return error;
  throw error;
}

async function initialize(rpc: Rpc, { asks, timeoutMs }: Launch): Promise<Greeting> {
  // The same for every caller, because some servers shape their tools by it.
  const capabilities = Object.fromEntries(asks.map((name) => [name, CLIENT_CAPABILITIES[name]]));
  const opening = { protocolVersion: HANDSHAKE_REVISIONS[0], capabilities, clientInfo: IMPLEMENTATION };
  const { result, error } = await rpc.request("initialize", opening, { timeoutMs, headers: {} });
  if (!result) throw refusedBy("initialize", error);
  const revision = HANDSHAKE_REVISIONS.find((known) => known === result.protocolVersion);
  if (!revision)
    throw new UpstreamFailure(
      "unsent",
      `speaks the unknown MCP revision ${shorten(String(result.protocolVersion), 20)}`,
    );
  rpc.headers = { "mcp-protocol-version": revision };
  await rpc.notify("notifications/initialized");
  rpc.listen();
  return { revision, offer: result };
}

async function discover(rpc: Rpc, { timeoutMs }: Launch): Promise<Greeting> {
  const method = "server/discover";
  const options = { timeoutMs: Math.min(timeoutMs, PROBE_MS), headers: statelessHeaders(method, {}) };
  const { result, error } = await rpc.request(method, { _meta: envelope({}) }, options);
  if (!result || !asArray(result.supportedVersions).includes(STATELESS_REVISION))
    throw refusedBy(method, error);
  rpc.headers = { "mcp-protocol-version": STATELESS_REVISION };
  return { revision: STATELESS_REVISION, offer: result };
}

export function refusedBy(method: string, error: JsonObject | undefined): UpstreamFailure {
  return new UpstreamFailure(
    "rejected",
    `refused ${method}`,
    error && `It said: ${shorten(String(error.message), 300)}`,
  );
}
