/** The tools whose definitions are Remit's own. No server can change them, so they need no pin. */
import type { JsonObject } from "../model/json.ts";
import { definitionOf, fetchDefinition } from "../model/operation.ts";
import { SQL_TOOLS } from "../model/sql-tools.ts";
import type { ServerSpec } from "./schema.ts";

/** Undefined for a server that defines its tools itself. */
export function ownDefinitions(server: ServerSpec): ReadonlyMap<string, JsonObject> | undefined {
  if (server.postgres !== undefined) return SQL_TOOLS;
  if (server.fetch) return new Map([["fetch", fetchDefinition(server.fetch.destinations)]]);
  if (server.http === undefined) return undefined;
  return new Map(
    Object.entries(server.tools).flatMap(([name, { request, effect }]) =>
      request ? [[name, definitionOf(name, request, effect === "read")]] : [],
    ),
  );
}
