/**
 * A server of a handshake revision asks for roots whenever it likes, and a stateless client can be asked only in the
 * answer to a call. So Remit asks before each call to such a server, and answers the server from that.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Call } from "../gateway/call.ts";
import { asArray, asObject } from "../model/json.ts";
import { ROOTS_SETTLE_MS } from "../model/protocol.ts";
import type { Reply } from "../upstreams/caller.ts";
import type { McpRequest } from "./request.ts";

const QUESTION = "remit_roots";

export function askForRoots({ capability, exchange }: McpRequest, { tool, more }: Call): Reply | undefined {
  if (!exchange.stateless || !exchange.capabilities.roots || !tool || more) return undefined;
  const { permits } = capability.scope;
  if (!permits.has(tool.id) || !permits.has(`${tool.server}.ask:roots`)) return undefined;
  const inputRequests = { [QUESTION]: { method: "roots/list", params: {} } };
  return { result: { resultType: "input_required", inputRequests, requestState: QUESTION } };
}

/** Returns the call without the answer that it brought. */
export async function takeRoots({ door, exchange: { session } }: McpRequest, call: Call): Promise<Call> {
  if (call.more?.requestState !== QUESTION) return call;
  const earlier = session.roots;
  session.roots = { roots: asArray(asObject(asObject(call.more.inputResponses)[QUESTION]).roots) };
  if (earlier && !isDeepStrictEqual(earlier, session.roots)) {
    door.deployment.site.upstreams.rootsChanged(session);
    await sleep(ROOTS_SETTLE_MS);
  }
  return { ...call, more: undefined };
}
