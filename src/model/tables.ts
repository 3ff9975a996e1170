/** A table is named `schema.table`, as the catalogue spells it. The pattern `schema.*` stands for all in a schema. */

/** Whether `patterns` hold a table, or all that another pattern stands for. */
export function allowsTable(patterns: readonly string[], table: string): boolean {
  return patterns.includes(table) || patterns.includes(`${schemaOf(table)}.*`);
}

export function schemaOf(table: string): string {
  return table.slice(0, table.indexOf("."));
}
