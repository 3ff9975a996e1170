/** The table of routes as an OpenAPI 3.1 document. */
import { STATUS_CODES } from "node:http";
import * as z from "zod";
import { IMPLEMENTATION } from "../model/protocol.ts";
import { BEARERS_BY_ACCESS, type Bearer } from "./access.ts";
import { problemReply } from "./replies.ts";
import type { Route } from "./route.ts";

const BEARERS: Record<Bearer, string> = {
  agent: "An agent's credential, from `remit token --agent NAME`, a workload JWT or a client assertion.",
  operator: "An operator's credential, from `remit token --operator`.",
  auditor: "An auditor's credential, from `remit token --auditor`.",
  approver: "An approver's credential, from `remit token --approver USER`.",
  grant: "A grant's token.",
};

const PARAMETER = /:(\w+)/g;

const KEY_HEADER = {
  name: "Idempotency-Key",
  in: "header",
  description: "For 24 hours, the same request with this key gets the first reply.",
  schema: { type: "string" },
};

type Convert = (schema: z.ZodType) => object;

export function describeApi(topics: Record<string, Route[]>): object {
  const schemas: Record<string, object> = {};
  const convert: Convert = (schema) => {
    // Only below the root does a schema with an id become a reference.
    const wrapped = z.toJSONSchema(z.array(schema), { io: "input", unrepresentable: "any" });
    const { items, $defs } = JSON.parse(
      JSON.stringify(wrapped).replaceAll("#/$defs/", "#/components/schemas/"),
    );
    Object.assign(schemas, $defs);
    return items;
  };
  const paths: Record<string, object> = {};
  for (const [topic, routes] of Object.entries(topics)) {
    for (const route of routes) {
      const path = route.path.replace(PARAMETER, "{$1}");
      paths[path] = { ...paths[path], [route.method.toLowerCase()]: describeRoute(topic, route, convert) };
    }
  }
  const securitySchemes = Object.fromEntries(
    Object.entries(BEARERS).map(([name, description]) => [
      name,
      { type: "http", scheme: "bearer", description },
    ]),
  );
  return {
    openapi: "3.1.0",
    info: {
      title: "Remit",
      version: IMPLEMENTATION.version,
      description: "Tools are called at /mcp, over MCP's Streamable HTTP, with a grant's token.",
    },
    paths,
    components: { schemas, securitySchemes },
  };
}

function describeRoute(topic: string, route: Route, convert: Convert): object {
  const { name, summary, access, path, keyed, query, body, status, reply } = route;
  const content = (schema: z.ZodType, type = "application/json"): object => ({
    [type]: { schema: convert(schema) },
  });
  const inPath = [...path.matchAll(PARAMETER)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const inQuery = Object.entries(query?.shape ?? {}).map(([name, schema]) => ({
    name,
    in: "query",
    schema: convert(schema),
  }));
  return {
    operationId: name,
    summary,
    tags: [topic],
    security: BEARERS_BY_ACCESS[access].map((bearer) => ({ [bearer]: [] })),
    parameters: [...inPath, ...inQuery, ...(keyed ? [KEY_HEADER] : [])],
    // An absent body is read as {}.
    requestBody: body && {
      required: !body.safeParse({}).success || "anyOf" in (body.meta() ?? {}),
      content: content(body),
    },
    responses: {
      [status]: { description: STATUS_CODES[status], content: reply && content(reply) },
      default: {
        description: "A refusal or failure (RFC 9457).",
        content: content(problemReply, "application/problem+json"),
      },
    },
  };
}
