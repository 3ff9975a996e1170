/** Puts an answer into the form of the client's revision, whichever the server spoke. */

import { asArray, asObject, isObject, type JsonObject, stringifyJson } from "../model/json.ts";
import { IMPLEMENTATION, META, RPC_ERROR } from "../model/protocol.ts";
import { Refusal } from "../model/refusal.ts";
import { refusalMeta, refusalResult, refusalText } from "../model/refusal-result.ts";
import type { Reply } from "../upstreams/caller.ts";
import type { Answer } from "./request.ts";

const CACHEABLE = /^(?:server\/discover|resources\/read|.*\/list)$/;

export function translate(answer: Answer, method: string, params: JsonObject, stateless: boolean): Reply {
  const reply = answer instanceof Refusal ? replyForRefusal(answer, method, params) : answer;
  const { result, error } = reply;
  if (error) {
    if (
      method !== "resources/read" ||
      (error.code !== RPC_ERROR.resourceNotFound && error.code !== RPC_ERROR.invalidParams)
    )
      return reply;
    const isNotFound = error.code === RPC_ERROR.resourceNotFound || asObject(error.data).uri !== undefined;
    return isNotFound
      ? { error: { ...error, code: stateless ? RPC_ERROR.invalidParams : RPC_ERROR.resourceNotFound } }
      : reply;
  }
  if (!stateless) return result.resultType === undefined ? reply : { result: forHandshakeClient(result) };
  // What is visible depends on the grant, so no shared cache may keep it.
  const caching = CACHEABLE.test(method) &&
    result.resultType !== "input_required" && { ttlMs: result.ttlMs ?? 0, cacheScope: "private" };
  return {
    result: {
      resultType: "complete",
      ...result,
      ...caching,
      _meta: { ...asObject(result._meta), [META.serverInfo]: IMPLEMENTATION },
    },
  };
}

/** A model reads a tool's refusal. Any other goes to the client, as an error. */
function replyForRefusal(refusal: Refusal, method: string, params: JsonObject): Reply {
  if (method === "tools/call" && params.task === undefined && refusal.details.reason !== "request_state")
    return { result: refusalResult(refusal) };
  const isInvalid = refusal.code === "tool_not_granted" || refusal.code === "invalid_arguments";
  const data = { ...refusalMeta(refusal), uri: isInvalid ? params.uri : undefined };
  return {
    error: {
      code: isInvalid ? RPC_ERROR.invalidParams : RPC_ERROR.refused,
      message: refusalText(refusal),
      data,
    },
  };
}

/** Before the stateless revision, structured content had to be an object. */
function forHandshakeClient({
  resultType: _type,
  ttlMs: _ttl,
  cacheScope: _scope,
  _meta,
  ...result
}: JsonObject): JsonObject {
  const { [META.serverInfo]: _server, ...meta } = asObject(_meta);
  const { structuredContent, content } = result;
  const translated = Object.keys(meta).length > 0 ? { ...result, _meta: meta } : result;
  if (structuredContent === undefined || isObject(structuredContent)) return translated;
  return {
    ...translated,
    structuredContent: undefined,
    content:
      asArray(content).length > 0 ? content : [{ type: "text", text: stringifyJson(structuredContent) }],
  };
}

export function translateDefinition(definition: JsonObject, stateless: boolean): JsonObject {
  if (stateless) return { ...definition, execution: undefined };
  const { outputSchema } = definition;
  return outputSchema && asObject(outputSchema).type !== "object"
    ? { ...definition, outputSchema: undefined }
    : definition;
}
