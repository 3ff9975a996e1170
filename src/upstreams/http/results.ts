/** An HTTP response as a tool's result. No header is passed on. */
import { MIMEType } from "node:util";
import { isObject, type Json, type JsonObject, parseJson, stringifyJson } from "../../model/json.ts";
import { shorten } from "../../model/text.ts";
import type { Reply } from "../caller.ts";
import type { Environment } from "../mcp/transport.ts";
import type { WebResponse } from "./client.ts";

const TEXT_TYPE = /^text\/|[/+](?:json|xml|yaml|javascript|x-ndjson|x-yaml)$/;

/** Remit's own words about a response. */
export function noteOn(
  { status }: WebResponse,
  note: string,
  { redactor }: Environment,
  isError = true,
): Reply {
  return replyOf(status, redactor.text(`HTTP ${status}. ${note}`), { isError: isError || undefined });
}

/** A JSON body is the result itself, so that `fields`, previews and look-ups name its members directly. */
export function resultOf(response: WebResponse, mostBytes: number, environment: Environment): Reply {
  const { status, body, contentType } = response;
  const { redactor, limits } = environment;
  const failed = status >= 300;
  if (!body) {
    const note = `The request was answered, but the body is withheld: it has more than ${mostBytes} bytes (response_bytes). Ask for less.`;
    return noteOn(response, note, environment);
  }
  if (body.length === 0) return noteOn(response, "The answer has no body.", environment, failed);
  const text = textOf(body, contentType);
  if (text === undefined) {
    const type = shorten(redactor.text(contentType), 100);
    return noteOn(response, `The request was answered, but the body is not text: ${type}.`, environment);
  }
  // JSON has many spellings of one string, so secrets are looked for in its values.
  const parsed = jsonOf(text, limits.json_depth);
  const value = parsed === undefined ? undefined : redactor.json(parsed);
  const shown = value === undefined ? redactor.text(text) : stringifyJson(value);
  if (failed) return replyOf(status, `HTTP ${status}. ${shown}`, { isError: true });
  return replyOf(status, shown, { structuredContent: isObject(value) ? value : undefined });
}

function replyOf(status: number, text: string, more: JsonObject): Reply {
  return { result: { content: [{ type: "text", text }], ...more, _meta: { "remit/http": { status } } } };
}

function textOf(body: Buffer, contentType: string): string | undefined {
  try {
    const { essence, params } = new MIMEType(contentType || "text/plain");
    return TEXT_TYPE.test(essence)
      ? new TextDecoder(params.get("charset") ?? "utf-8").decode(body)
      : undefined;
  } catch {
    return undefined;
  }
}

function jsonOf(text: string, maxDepth: number): Json | undefined {
  try {
    return /^\s*[[{"]/.test(text) ? parseJson(text, maxDepth) : undefined;
  } catch {
    return undefined;
  }
}
