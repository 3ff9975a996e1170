/** The MCP methods that Remit serves. Any other is unknown here, and never reaches a server. */
import type { Shelf } from "../gateway/shelves.ts";
import { asObject, isObject, type JsonObject, own } from "../model/json.ts";
import { LOG_LEVELS, META, RPC_ERROR, STATELESS_REVISION } from "../model/protocol.ts";
import { shorten } from "../model/text.ts";
import type { Reply } from "../upstreams/caller.ts";
import { callTool, complete, getPrompt, listTasks, readResource, relayTask, textIn } from "./calls.ts";
import { discover, initialize, SERVED_REVISIONS } from "./greeting.ts";
import { type Message, ProtocolError } from "./messages.ts";
import type { Answer, Door, McpRequest } from "./request.ts";
import type { Session } from "./session.ts";
import { listen, subscribeToResource, unsubscribeFromResource } from "./subscriptions.ts";
import { translateDefinition } from "./translate.ts";

interface Method {
  answer(request: McpRequest, method: string): Answer | Promise<Answer>;
  /** The pipeline checks the grant, and records the call. For the other methods it is checked here. */
  isCall?: true;
  /** Where it exists in one kind of revision only: whether that is the stateless one. */
  stateless?: boolean;
}

function shelf(name: "resources" | "templates" | "prompts", member: string): Method {
  return {
    async answer({ door, capability, exchange }) {
      const { items, unavailable }: Shelf = await door.deployment.gateway.shelves[name](capability, exchange);
      return {
        result: {
          [member]: items,
          _meta: Object.keys(unavailable).length > 0 ? { "remit/unavailable": unavailable } : undefined,
        },
      };
    },
  };
}

const METHODS: Record<string, Method> = {
  initialize: { answer: initialize, stateless: false },
  "server/discover": { answer: discover, stateless: true },
  ping: { answer: () => ({ result: {} }), stateless: false },
  "logging/setLevel": { answer: setLogLevel, stateless: false },

  "tools/list": { answer: listTools },
  "tools/call": { answer: callTool, isCall: true },
  "prompts/list": shelf("prompts", "prompts"),
  "prompts/get": { answer: getPrompt, isCall: true },
  "resources/list": shelf("resources", "resources"),
  "resources/templates/list": shelf("templates", "resourceTemplates"),
  "resources/read": { answer: readResource, isCall: true },
  "completion/complete": { answer: complete, isCall: true },

  "resources/subscribe": { answer: subscribeToResource, isCall: true, stateless: false },
  "resources/unsubscribe": { answer: unsubscribeFromResource, stateless: false },
  "subscriptions/listen": { answer: listen, stateless: true },

  "tasks/get": { answer: relayTask, isCall: true },
  "tasks/cancel": { answer: relayTask, isCall: true },
  "tasks/update": { answer: relayTask, isCall: true, stateless: true },
  "tasks/result": { answer: relayTask, isCall: true, stateless: false },
  "tasks/list": { answer: listTasks, stateless: false },
};

/** In a hosted run whose grant is revoked, the client stays connected, and sees no tool. */
const ALWAYS_IN_HOSTED_RUN = new Set([
  "initialize",
  "server/discover",
  "ping",
  "logging/setLevel",
  "tools/list",
  "subscriptions/listen",
]);

export function serves(name: string, stateless: boolean): boolean {
  const method = own(METHODS, name);
  return method !== undefined && method.stateless !== !stateless;
}

export function answer(request: McpRequest, name: string): Answer | Promise<Answer> {
  const { door, capability, exchange } = request;
  const method = serves(name, exchange.stateless) ? METHODS[name] : undefined;
  if (method?.isCall) return method.answer(request, name);
  const checked =
    door.host && ALWAYS_IN_HOSTED_RUN.has(name)
      ? Promise.resolve(undefined)
      : door.deployment.gateway.checkLive(capability);
  return checked.then((refusal) => {
    if (refusal) return refusal;
    if (!method)
      throw new ProtocolError(RPC_ERROR.methodNotFound, `Remit does not serve ${shorten(name, 64)}.`);
    return method.answer(request, name);
  });
}

/** For a client's notifications, and its responses to Remit's requests. */
export function take(
  { deployment }: Door,
  session: Session,
  { id, method, params, result, error }: Message,
): void {
  if (method === undefined)
    session.answer(id, result === undefined ? { error: asObject(error) } : { result: asObject(result) });
  else if (method === "notifications/cancelled") session.cancel(params?.requestId);
  else if (method === "notifications/roots/list_changed") deployment.site.upstreams.rootsChanged(session);
}

/** The request's `_meta`, if it is one of the stateless revision. */
export function envelopeOf({ _meta }: JsonObject): JsonObject | undefined {
  if (!isObject(_meta) || _meta[META.revision] === undefined) return undefined;
  if (_meta[META.revision] !== STATELESS_REVISION) throw unsupportedRevision(String(_meta[META.revision]));
  if (!isObject(_meta[META.clientCapabilities]))
    throw new ProtocolError(RPC_ERROR.invalidParams, `_meta lacks ${META.clientCapabilities}.`);
  return _meta;
}

export function unsupportedRevision(requested: string): ProtocolError {
  const data = { supported: SERVED_REVISIONS, requested: shorten(requested, 40) };
  return new ProtocolError(RPC_ERROR.unsupportedRevision, "Unsupported protocol version", data);
}

function listTools(request: McpRequest): Reply {
  const { door, capability, exchange } = request;
  const tools = door.host?.listTools(request) ?? door.deployment.gateway.listTools(capability);
  return {
    result: { tools: tools.map((definition) => translateDefinition(definition, exchange.stateless)) },
  };
}

function setLogLevel({ exchange, params }: McpRequest): Reply {
  const level = textIn(params, "level");
  if (!LOG_LEVELS.includes(level))
    throw new ProtocolError(RPC_ERROR.invalidParams, `The level must be one of ${LOG_LEVELS.join(", ")}.`);
  exchange.session.logLevel = level;
  return { result: {} };
}
