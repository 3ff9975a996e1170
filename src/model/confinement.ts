/** What a permit lets be seen of each table. The database enforces it, under a role for that shape of permit. */
import { canonicalJson, own } from "./json.ts";

export interface Confinement {
  /** By table, the only columns that can be read. */
  columns?: Record<string, string[]>;
  /** By table and column, the values of which a row must have one. */
  where?: Record<string, Record<string, string[]>>;
}

export function confinedTables({ columns, where }: Confinement): string[] {
  return Object.keys({ ...columns, ...where });
}

export function filteredColumns({ where }: Confinement, table: string): string[] {
  return Object.keys(own(where, table) ?? {});
}

/** All of it but a run's values. */
export function shapeOf(confinement: Confinement): string {
  return canonicalJson(
    confinedTables(confinement)
      .sort()
      .map((table) => [
        table,
        own(confinement.columns, table)?.slice().sort() ?? null,
        filteredColumns(confinement, table).sort(),
      ]),
  );
}

/** Names the part in which `narrow` may show more than `wide`. */
export function findUnconfined(wide: Confinement, narrow: Confinement): keyof Confinement | undefined {
  if (!keepsWithin(wide.columns, narrow.columns)) return "columns";
  const filters = Object.entries(wide.where ?? {});
  return filters.every(([table, filter]) => keepsWithin(filter, own(narrow.where, table)))
    ? undefined
    : "where";
}

function keepsWithin(wide: Record<string, string[]> = {}, narrow?: Record<string, string[]>): boolean {
  return Object.entries(wide).every(([key, allowed]) =>
    own(narrow, key)?.every((item) => allowed.includes(item)),
  );
}
