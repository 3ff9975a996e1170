/** The tools of `http` and `fetch` servers. Their definitions are Remit's own, so they need no pin. */
import type { JsonObject } from "./json.ts";

export const HTTP_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] as const;

/** One request of an HTTP API. Each of `params` and `query` is an argument of the tool, and so is `body`. */
export interface Operation {
  method: (typeof HTTP_METHODS)[number];
  /** Follows the base URL. `{name}` stands for one of `params`. */
  path: string;
  description?: string;
  /** JSON Schemas by name. All are required. */
  params: Record<string, JsonObject>;
  query: Record<string, JsonObject>;
  /** The JSON Schema of the argument `body`, which is sent as JSON. */
  body?: JsonObject;
  /** Names in `query`, or `body`. */
  required: string[];
}

export const PLACEHOLDER = /\{([^{}]*)\}/g;

/** Whether HTTP promises that the request changes nothing. */
export function isSafe({ method }: Pick<Operation, "method">): boolean {
  return method === "GET" || method === "HEAD";
}

export function definitionOf(name: string, operation: Operation, readOnlyHint: boolean): JsonObject {
  const { method, path, description = `${method} ${path}`, params, query, body, required } = operation;
  const inputSchema = {
    type: "object",
    properties: { ...params, ...query, ...(body && { body }) },
    required: [...new Set([...Object.keys(params), ...required])],
    additionalProperties: false,
  };
  return { name, description, inputSchema, annotations: { readOnlyHint } };
}

export function fetchDefinition(destinations: string[]): JsonObject {
  return {
    name: "fetch",
    description: `Gets the text at a URL. It can reach only these hosts: ${destinations.join(", ")}.`,
    inputSchema: {
      type: "object",
      properties: { url: { type: "string", description: "An http or https URL." } },
      required: ["url"],
      additionalProperties: false,
    },
    annotations: { readOnlyHint: true, openWorldHint: true },
  };
}
