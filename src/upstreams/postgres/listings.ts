/** The statements behind `list_tables` and `describe_table`. They run under the permit's role, and show what it can read. */
import type { Statement } from "./messages.ts";
import { arrayText } from "./values.ts";

const GRANTED = `pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND has_schema_privilege(n.oid, 'USAGE')
    AND ARRAY[nspname || '.' || relname, nspname || '.*'] && $1::text[]`;

export function listTables(tables: string[]): Statement {
  const text = `SELECT nspname || '.' || relname AS table,
      CASE WHEN relkind IN ('v', 'm') THEN 'view' ELSE 'table' END AS kind, obj_description(c.oid, 'pg_class') AS comment
    FROM ${GRANTED} AND has_any_column_privilege(c.oid, 'SELECT') ORDER BY 1`;
  return { text, values: [arrayText(tables)] };
}

export function describeTable(tables: string[], table: string): Statement {
  const text = `SELECT attname AS column, format_type(atttypid, atttypmod) AS type, NOT attnotnull AS nullable,
      col_description(c.oid, attnum) AS comment
    FROM pg_attribute, ${GRANTED} AND attrelid = c.oid AND attnum > 0 AND NOT attisdropped
      AND (nspname || '.' || relname = $2 OR relname = $2 AND pg_table_is_visible(c.oid))
      AND has_column_privilege(c.oid, attnum, 'SELECT') ORDER BY attnum`;
  return { text, values: [arrayText(tables), table] };
}
