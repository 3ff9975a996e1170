import pg from "pg";
import { expect } from "vitest";
import { expectAllowed, type Grant, type Remit } from "../support/index.ts";

const SCALARS = ["BOOL", "INT2", "INT4", "FLOAT4", "FLOAT8", "JSON", "JSONB"];
const ARRAYS = [1007, 1009];
/** The driver reads these exactly. The rest are compared as PostgreSQL writes them. */
const EXACT = [...SCALARS.map((name) => pg.types.builtins[name]), ...ARRAYS];
const types = { getTypeParser: (oid) => (EXACT.includes(oid) ? pg.types.getTypeParser(oid) : String) };

/** Compares a query through Remit with the same on a connection of its own. Returns the number of rows. */
export async function expectSameRows(remit: Remit, grant: Grant, tool: string, url: string, sql: string) {
  const client = new pg.Client({ connectionString: url, types });
  await client.connect();
  try {
    const { fields, rows } = await client.query({ text: sql, rowMode: "array" });
    const { structuredContent } = await expectAllowed(remit.call(grant, tool, { sql }));
    expect(structuredContent, sql).toEqual({
      columns: fields.map(({ name }) => name),
      rows,
      truncated: false,
    });
    return rows.length;
  } finally {
    await client.end();
  }
}
