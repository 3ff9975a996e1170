/** The tools of a `postgres` server. Their definitions are Remit's own, so they need no pin. */
import type { JsonObject } from "./json.ts";

function reader(name: string, description: string, properties: JsonObject): [string, JsonObject] {
  const required = Object.keys(properties);
  const inputSchema = { type: "object", properties, required, additionalProperties: false };
  return [name, { name, description, inputSchema, annotations: { readOnlyHint: true } }];
}

export const SQL_TOOLS: ReadonlyMap<string, JsonObject> = new Map([
  reader(
    "query",
    "Runs one read-only PostgreSQL statement. Each row is an array in the order of `columns`. " +
      "`truncated` means that there were more rows than this step may read at once.",
    { sql: { type: "string", description: "One statement." } },
  ),
  reader("list_tables", "Lists the tables and views that this step may read.", {}),
  reader("describe_table", "Lists the columns of a table or view that this step may read.", {
    table: { type: "string", description: "schema.table, as list_tables gives it." },
  }),
]);
