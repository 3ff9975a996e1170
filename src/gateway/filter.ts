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
import type { Sifting } from "./ticket.ts";

export function filtersResults({ fields, rows, bytes }: Permit): boolean {
  return (fields ?? rows ?? bytes) !== undefined;
}

export function filterReply(
  reply: Reply,
  permit: Permit,
  maxDepth: number,
  call?: Call,
  sifting?: Sifting,
): Reply {
  // Where policies hide something, an unfinished result shows nothing but how the call stands.
  if (reply.result && call && isAboutProgress(reply.result, call))
    return { result: filterProgress(reply.result, sifting ? { ...permit, fields: [] } : permit, maxDepth) };
  const { fields, rows, bytes } = permit;
  let filtered = reply;
  if (reply.error && (fields || sifting)) {
    const code = typeof reply.error.code === "number" ? reply.error.code : RPC_ERROR.internal;
    filtered = {
      error: {
        code,
        message: "The tool failed. Its message is withheld, because this step shows only certain fields.",
      },
    };
  } else if (reply.result && (fields || sifting || rows !== undefined)) {
    filtered = { result: filterResult(reply.result, permit, maxDepth, sifting) };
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

function filterResult(
  result: JsonObject,
  { fields, rows = Infinity }: Permit,
  maxDepth: number,
  sifting?: Sifting,
): JsonObject {
  const hides = fields !== undefined || sifting !== undefined;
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
    const kept = sifting ? sifting.keep(value) : value;
    return kept !== undefined && fields ? pickFields(cut(kept), fields) : kept && cut(kept);
  };

  const blocks = asArray(result.content).map(asObject);
  const content = blocks.flatMap((block): JsonObject[] => {
    // An error's text has no rows to count, but it could quote a withheld field.
    if (!hides && result.isError === true) return [block];
    const value = block.type === "text" ? filter(parseOrNothing(block.text, maxDepth)) : undefined;
    return value === undefined ? [] : [{ ...(hides ? { type: "text" } : block), text: stringifyJson(value) }];
  });
  // Each block may be a row of its own.
  const kept = cut(content) as JsonObject[];
  const structuredContent = filter(result.structuredContent);
  const isEmptied = sifting?.isList && content.length === 0 && structuredContent === undefined;
  const dropped = blocks.length - content.length;
  // Each block of a list may be an object that is hidden.
  const withheld = sifting?.isList ? 0 : dropped;
  if (isEmptied) kept.push({ type: "text", text: "This result holds nothing that this step may see." });
  if (kept.length === 0 && dropped > 0 && structuredContent)
    kept.push({ type: "text", text: stringifyJson(structuredContent) });
  if (withheld > 0)
    kept.push({
      type: "text",
      text: `Remit withheld ${plural(withheld, "part")} of this result that it could not filter.`,
    });
  if (truncated)
    kept.push({ type: "text", text: `Remit cut the lists in this result to ${plural(rows, "row")}.` });

  if (sifting?.cut)
    kept.push({
      type: "text",
      text: "Remit shows only the first objects of this result (limits.objects_per_call). Narrow the search.",
    });

  const rest = hides ? { isError: result.isError === true || isEmptied || undefined } : result;
  const note = { fields, withheld: withheld || undefined, truncated: truncated || sifting?.cut || undefined };
  return {
    ...rest,
    content: kept,
    structuredContent,
    _meta: { ...(!hides && asObject(result._meta)), "remit/filtered": note },
  };
}

export function parseOrNothing(text: Json | undefined, maxDepth: number): Json | undefined {
  try {
    return parseJson(String(text), maxDepth);
  } catch {
    return undefined;
  }
}

/** The structured content, and each text block that is JSON. */
export function jsonPartsOf({ result }: Reply, maxDepth: number): Json[] {
  if (!result || result.isError === true) return [];
  const texts = asArray(result.content).map((block) => parseOrNothing(asObject(block).text, maxDepth));
  return [result.structuredContent, ...texts].filter((part) => part !== undefined);
}

/** A successful result as one value. */
export function dataOf(reply: Reply, maxDepth: number): Json | undefined {
  return reply.result?.structuredContent !== undefined && reply.result.isError !== true
    ? reply.result.structuredContent
    : jsonPartsOf(reply, maxDepth)[0];
}
