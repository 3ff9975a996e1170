/** The requests that reach a server. Each becomes a call, and takes the one pipeline. */

import { aboutId } from "../config/lock.ts";
import type { Call } from "../gateway/call.ts";
import { filterProgress } from "../gateway/filter.ts";
import { findPrompt, matchesName } from "../gateway/resources.ts";
import { stemOf } from "../gateway/shelves.ts";
import { serverOf } from "../model/grant.ts";
import { asArray, asObject, isObject, type JsonObject } from "../model/json.ts";
import { RPC_ERROR, TASKS_EXTENSION } from "../model/protocol.ts";
import { now } from "../store/clock.ts";
import { ProtocolError } from "./messages.ts";
import type { Answer, McpRequest } from "./request.ts";
import type { Exchange } from "./session.ts";

export function textIn(params: JsonObject, member: string): string {
  const value = params[member];
  if (typeof value !== "string")
    throw new ProtocolError(RPC_ERROR.invalidParams, `The request needs "${member}", as text.`);
  return value;
}

function callOf(
  { _meta, task, inputResponses, requestState }: JsonObject,
  name: string,
  tool: Call["tool"],
  args: Call["args"],
): Call {
  const more =
    (task ?? inputResponses ?? requestState) === undefined
      ? undefined
      : { task, inputResponses, requestState };
  return { name, tool, args, meta: isObject(_meta) ? _meta : undefined, more };
}

function send(
  { door, capability, exchange }: McpRequest,
  call: Call,
  client: Exchange = exchange,
): Promise<Answer> {
  return door.deployment.gateway.call(capability, call, client);
}

export function callTool(request: McpRequest): Promise<Answer> {
  const { door, capability, params } = request;
  const name = textIn(params, "name");
  const { catalog } = capability.policy;
  // The SDK lets a program write a tool's id. A model has only the listed name.
  const tool = asObject(params._meta)["remit/by-id"] ? catalog.named(name) : catalog.byListedName.get(name);
  const call = callOf(params, name, tool, params.arguments ?? {});
  return door.host ? door.host.callTool(request, call) : send(request, call);
}

async function resourceCall({ door, capability, exchange, params }: McpRequest, uri: string): Promise<Call> {
  return callOf(params, uri, await door.deployment.gateway.shelves.findResource(capability, exchange, uri), {
    uri,
  });
}

export async function readResource(request: McpRequest): Promise<Answer> {
  return send(request, await resourceCall(request, textIn(request.params, "uri")));
}

/** Updates go to `follower` until it is cancelled. */
export async function subscribe(request: McpRequest, uri: string, follower: Exchange): Promise<Answer> {
  return send(
    request,
    { ...(await resourceCall(request, uri)), method: "resources/subscribe", more: undefined },
    follower,
  );
}

export function getPrompt(request: McpRequest): Promise<Answer> {
  const { capability, params } = request;
  const listedName = textIn(params, "name");
  const { entry, name } = findPrompt(capability, listedName);
  return send(
    request,
    callOf(
      params,
      listedName,
      entry,
      params.arguments === undefined ? { name } : { name, arguments: params.arguments },
    ),
  );
}

export async function complete(request: McpRequest): Promise<Answer> {
  const { door, capability, exchange, params } = request;
  const { argument, context } = params;
  const ref = asObject(params.ref);
  const isPrompt = ref.type === "ref/prompt";
  const asked = textIn(ref, isPrompt ? "name" : "uri");
  const { entry, name } = isPrompt
    ? findPrompt(capability, asked)
    : {
        entry: await door.deployment.gateway.shelves.findResource(capability, exchange, stemOf(asked)),
        name: asked,
      };
  const permit = entry && capability.scope.permits.get(entry.id);
  // Completions would name what a rule keeps out of reach.
  if (entry && permit && (permit.args || permit.approval || !matchesName(entry, name))) {
    return (
      (await door.deployment.gateway.checkLive(capability)) ?? { result: { completion: { values: [] } } }
    );
  }
  const more = {
    ref: isPrompt ? { type: ref.type, name } : { type: "ref/resource", uri: name },
    argument,
    context,
  };
  return send(request, { ...callOf(params, asked, entry, undefined), method: "completion/complete", more });
}

/** A task is found only from the step that started it. Another's looks like none. */
export async function relayTask(request: McpRequest, method: string): Promise<Answer> {
  const { door, capability, exchange, params } = request;
  if (exchange.stateless && asObject(exchange.capabilities.extensions)[TASKS_EXTENSION] === undefined) {
    throw new ProtocolError(
      RPC_ERROR.missingCapability,
      `${method} needs the extension ${TASKS_EXTENSION}.`,
      {
        requiredCapabilities: { extensions: { [TASKS_EXTENSION]: {} } },
      },
    );
  }
  const taskId = textIn(params, "taskId");
  const origin = await door.deployment.gateway.rounds.originOf(capability, taskId);
  const call = callOf(params, taskId, origin && capability.policy.catalog.tools.get(origin.tool), undefined);
  return send(request, {
    ...call,
    method,
    more: { taskId, inputResponses: params.inputResponses },
    continues: origin?.decision,
  });
}

export async function listTasks({ door, capability, exchange }: McpRequest): Promise<Answer> {
  const { shelves, rounds } = door.deployment.gateway;
  const { policy, scope } = capability;
  const servers = new Set(capability.usablePermits(now()).map(({ tool }) => serverOf(tool)));
  const tasks: JsonObject[] = [];
  for (const server of [...servers].filter((name) =>
    asArray(policy.pins.get(aboutId(name))?.features).includes("tasks"),
  )) {
    for (const task of await shelves
      .read(capability, exchange, server, "tasks/list", "tasks")
      .catch(() => [])) {
      const permit = scope.permits.get((await rounds.originOf(capability, task.taskId))?.tool ?? "");
      if (permit && serverOf(permit.tool) === server)
        tasks.push(filterProgress(task, permit, policy.limits.json_depth));
    }
  }
  return { result: { tasks } };
}
