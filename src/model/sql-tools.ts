/** The tools of a `postgres` server. Their definitions are Remit's own, so they need no pin. */
import type { JsonObject } from "./json.ts";

export const PROPOSE_CHANGE = "propose_change";

function tool(name: string, description: string, properties: JsonObject): [string, JsonObject] {
  const required = Object.keys(properties);
  const inputSchema = { type: "object", properties, required, additionalProperties: false };
  return [name, { name, description, inputSchema, annotations: { readOnlyHint: name !== PROPOSE_CHANGE } }];
}

export const SQL_TOOLS: ReadonlyMap<string, JsonObject> = new Map([
  tool(
    "query",
    "Runs one read-only PostgreSQL statement. Each row is an array in the order of `columns`. " +
      "`truncated` means that there were more rows than this step may read at once.",
    { sql: { type: "string", description: "One statement." } },
  ),
  tool("list_tables", "Lists the tables and views that this step may read.", {}),
  tool("describe_table", "Lists the columns of a table or view that this step may read.", {
    table: { type: "string", description: "schema.table, as list_tables gives it." },
  }),
  tool(
    PROPOSE_CHANGE,
    "Hands SQL that would change data or schema to the change system, as a request. It is not run here.",
    {
      sql: { type: "string", minLength: 1, description: "The statements to propose." },
      reason: { type: "string", description: "Why, for whoever reviews it." },
    },
  ),
]);

export function searchPathOf(server: { search_path?: string[] }): string[] {
  return server.search_path ?? ["public"];
}
