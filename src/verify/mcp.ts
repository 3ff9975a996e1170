/** A guard for servers made with the MCP SDK, 1.x or 2.x. It reads messages before the SDK fills in defaults or drops keys. */
import { approximate, asObject, type Json, type JsonObject } from "../model/json.ts";
import { RPC_ERROR } from "../model/protocol.ts";
import { Refusal } from "../model/refusal.ts";
import { refusalResult } from "../model/refusal-result.ts";
import { CAPABILITY_META } from "../model/service-token.ts";
import { readable } from "./http.ts";
import type { Presented, Verifier } from "./verifier.ts";

interface Extra {
  request?: Request;
  requestInfo?: { headers: Record<string, string | string[] | undefined>; url?: URL };
}

interface Transport {
  start(): Promise<void>;
  send(message: JsonObject): Promise<void>;
  onmessage?(message: JsonObject, extra?: Extra): void;
  onerror?(error: Error): void;
}

interface Connectable {
  connect(transport: never): Promise<void>;
}

/** What needs no capability. Any request but these and `tools/call` is refused. */
const OPEN =
  /^(?:initialize|ping|server\/discover|logging\/setLevel|subscriptions\/listen|(?:tools|prompts|resources|resources\/templates)\/list)$/;

/**
 * Every tool of the server then needs a capability. A handler finds who calls in `_meta["remit/verified"]`.
 * @example
 * const server = guardMcp(verifier, new McpServer({ name: "shop", version: "1.0.0" }));
 */
export function guardMcp<Server extends Connectable>(verifier: Verifier, server: Server): Server {
  const inner = ((server as { server?: Connectable }).server ?? server) as {
    connect(transport: Transport): Promise<void>;
  };
  const connect = inner.connect.bind(inner);
  inner.connect = (transport) => {
    const start = transport.start.bind(transport);
    // By now the server has set its listener, and no message has arrived.
    transport.start = () => {
      intercept(verifier, transport);
      return start();
    };
    return connect(transport);
  };
  return server;
}

function intercept(verifier: Verifier, transport: Transport): void {
  const deliver = transport.onmessage?.bind(transport);
  async function receive(message: JsonObject, extra?: Extra): Promise<void> {
    const { id, method } = message;
    if (id === undefined || method === undefined || OPEN.test(String(method)))
      return deliver?.(message, extra);
    const answer = (reply: JsonObject): Promise<void> => transport.send({ jsonrpc: "2.0", id, ...reply });
    if (method !== "tools/call")
      return answer({
        error: { code: RPC_ERROR.refused, message: "Refused: a capability opens only tools." },
      });

    const params = asObject(message.params);
    const { [CAPABILITY_META]: token, ...meta } = asObject(params._meta);
    try {
      const call = { tool: String(params.name), args: params.arguments ?? {} };
      const { args, ...verified } = await verifier.verify(presentedIn(token, extra), call);
      const _meta = { ...meta, "remit/verified": verified };
      deliver?.({ ...message, params: { ...params, arguments: approximate(args), _meta } }, extra);
    } catch (error) {
      if (error instanceof Refusal)
        return answer({ result: { resultType: "complete", ...refusalResult(error) } });
      await answer({ error: { code: RPC_ERROR.internal, message: "Internal error." } });
      throw error;
    }
  }
  transport.onmessage = (message, extra) =>
    void receive(message, extra).catch((error: Error) => transport.onerror?.(error));
}

function presentedIn(token: Json | undefined, { request, requestInfo }: Extra = {}): Presented {
  if (typeof token === "string") return token;
  if (request) return request;
  return requestInfo
    ? { method: "POST", url: String(requestInfo.url), headers: readable(requestInfo.headers) }
    : "";
}
