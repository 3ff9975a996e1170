/** Holds a result to its permit's `fields`, `rows` and `bytes`. What cannot be filtered is withheld. */

import {
  asArray,
  asObject,
  isObject,
  type Json,
  type JsonObject,
  parseJson,
  stringifyJson,
} from "../model/json.ts";
import { RPC_ERROR } from "../model/protocol.ts";
import type { Permit } from "../model/scope.ts";
import { plural } from "../model/text.ts";
import { errorReply, type Reply } from "../upstreams/caller.ts";
import type { Call } from "./call.ts";
import { pickFields } from "./fields.ts";
import { isInterim } from "./interim.ts";

export function filtersResults({ fields, rows, bytes }: Permit): boolean {
  return (fields ?? rows ?? bytes) !== undefined;
}

export function filterReply(reply: Reply, permit: Permit, maxDepth: number, call?: Call): Reply {
  if (reply.result && call && isAboutProgress(reply.result, call))
    return { result: filterProgress(reply.result, permit, maxDepth) };
  const { fields, rows, bytes } = permit;
  let filtered = reply;
  if (reply.error && fields) {
    const code = typeof reply.error.code === "number" ? reply.error.code : RPC_ERROR.internal;
    filtered = {
      error: {
        code,
        message: "The tool failed. Its message is withheld, because this step shows only certain fields.",
      },
    };
  } else if (reply.result && (fields || rows !== undefined)) {
    filtered = { result: filterResult(reply.result, permit, maxDepth) };
  }
  const size = bytes === undefined ? 0 : Buffer.byteLength(stringifyJson(filtered.result ?? filtered.error));
  if (size <= (bytes ?? 0)) return filtered;
  const text = `The call ran, but its result is withheld: it has ${size} bytes, and this step allows ${bytes}. Ask for less.`;
  if (call?.tool && call.tool.kind !== "tool") return errorReply(RPC_ERROR.refused, text);
  return {
    result: {
      isError: true,
      content: [{ type: "text", text }],
      _meta: { "remit/filtered": { withheld_bytes: size } },
    },
  };
}

/** Whether the result tells how a call stands, and is not the call's own result. */
function isAboutProgress(result: JsonObject, call: Call): boolean {
  return call.args === undefined ? call.method !== "tasks/result" : isInterim(result, call);
}

const PROGRESS_KEYS = new Set(
  "resultType inputRequests requestState completion taskId status createdAt lastUpdatedAt ttl ttlMs pollInterval pollIntervalMs".split(
    " ",
  ),
);

const NOTE_KEYS = new Set(["statusMessage", "_meta"]);

/** A finished task holds its call's result. Status messages are free text. */
export function filterProgress(state: JsonObject, permit: Permit, maxDepth: number): JsonObject {
  const { task, result, error, ...rest } = state;
  const ending = isObject(result) ? { result } : isObject(error) ? { error } : undefined;
  return {
    ...(filtersResults(permit)
      ? Object.fromEntries(
          Object.entries(rest).filter(
            ([key]) => PROGRESS_KEYS.has(key) || (!permit.fields && NOTE_KEYS.has(key)),
          ),
        )
      : rest),
    ...(isObject(task) && { task: filterProgress(task, permit, maxDepth) }),
    ...(ending && filterReply(ending, permit, maxDepth)),
  };
}

function filterResult(result: JsonObject, { fields, rows = Infinity }: Permit, maxDepth: number): JsonObject {
  let truncated = false;
  const cut = (value: Json): Json => {
    if (isObject(value))
      return Object.fromEntries(Object.entries(value).map(([key, member = null]) => [key, cut(member)]));
    if (!Array.isArray(value) || value.length <= rows) return value;
    truncated = true;
    return value.slice(0, rows);
  };
  const filter = (value: Json | undefined): Json | undefined => {
    if (!isObject(value) && !Array.isArray(value)) return undefined;
    return fields ? pickFields(cut(value), fields) : cut(value);
  };

  const blocks = asArray(result.content).map(asObject);
  const content = blocks.flatMap((block): JsonObject[] => {
    // An error's text has no rows to count, but it could quote a withheld field.
    if (!fields && result.isError === true) return [block];
    const value = block.type === "text" ? filter(parseOrNothing(block.text, maxDepth)) : undefined;
    return value === undefined
      ? []
      : [{ ...(fields ? { type: "text" } : block), text: stringifyJson(value) }];
  });
  // Each block may be a row of its own.
  const kept = cut(content) as JsonObject[];
  const structuredContent = filter(result.structuredContent);
  const withheld = blocks.length - content.length;
  if (kept.length === 0 && withheld > 0 && structuredContent)
    kept.push({ type: "text", text: stringifyJson(structuredContent) });
  if (withheld > 0)
    kept.push({
      type: "text",
      text: `Remit withheld ${plural(withheld, "part")} of this result that it could not filter.`,
    });
  if (truncated)
    kept.push({ type: "text", text: `Remit cut the lists in this result to ${plural(rows, "row")}.` });

  const rest = fields ? { isError: result.isError === true || undefined } : result;
  const note = { fields, withheld: withheld || undefined, truncated: truncated || undefined };
  return {
    ...rest,
    content: kept,
    structuredContent,
    _meta: { ...(!fields && asObject(result._meta)), "remit/filtered": note },
  };
}

export function parseOrNothing(text: Json | undefined, maxDepth: number): Json | undefined {
  try {
    return parseJson(String(text), maxDepth);
  } catch {
    return undefined;
  }
}
