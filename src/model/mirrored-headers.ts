/** The HTTP headers in which the stateless revision repeats parts of a request, for proxies to route on. */
import { asObject, isObject, type Json, type JsonObject, own } from "./json.ts";

/** Header names in lower case, with their values before encoding. `inputSchema` is the called tool's. */
export function mirroredValues(
  method: string,
  params: JsonObject,
  inputSchema?: Json,
): Record<string, string> {
  const mirrored: Record<string, string> = { "mcp-method": method };
  const name = method.startsWith("tasks/")
    ? params.taskId
    : method === "resources/read"
      ? params.uri
      : params.name;
  if (typeof name === "string") mirrored["mcp-name"] = name;
  const visit = (schema: Json | undefined, value: Json | undefined): void => {
    const { properties, "x-mcp-header": header } = asObject(schema);
    if (isObject(value)) {
      for (const [key, member] of Object.entries(asObject(properties))) visit(member, own(value, key));
    } else if (
      typeof header === "string" &&
      /^[\w!#$%&'*+.^`|~-]+$/.test(header) &&
      value !== undefined &&
      value !== null
    ) {
      mirrored[`mcp-param-${header.toLowerCase()}`] = String(value);
    }
  };
  visit(inputSchema, params.arguments);
  return mirrored;
}

export function encodeHeaderValue(value: string): string {
  const plain = /^[!-~](?:[ -~]*[!-~])?$/.test(value) && !value.startsWith("=?base64?");
  return plain ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

/** Undefined if the encoding is broken. */
export function decodeHeaderValue(header: string): string | undefined {
  const [, encoded] = /^=\?base64\?(.*)\?=$/.exec(header) ?? [];
  if (encoded === undefined) return header;
  const bytes = Buffer.from(encoded, "base64");
  return bytes.toString("base64") === encoded ? bytes.toString() : undefined;
}
