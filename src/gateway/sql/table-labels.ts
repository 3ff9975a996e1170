/** The labels of the tables and columns that a statement can reveal, in its result or by what it selects on. */
import { schemaOf } from "../../model/tables.ts";
import type { Names } from "../../upstreams/postgres/names.ts";
import type { Mentions, TableMention } from "./mentions.ts";
import { tablesFor } from "./resolve.ts";

export class TableLabels {
  /** By table. An entry without a column is for the table itself. */
  readonly #entries = new Map<string, { column?: string; labels: string[] }[]>();

  /** `written` is by `schema.*`, `schema.table` or `schema.table.column`. */
  constructor(
    written: Record<string, string[]>,
    private readonly searchPath: string[],
  ) {
    for (const [key, labels] of Object.entries(written)) {
      const [schema, name, column] = key.split(".");
      const table = `${schema}.${name}`;
      this.#entries.set(table, [...(this.#entries.get(table) ?? []), { column, labels }]);
    }
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  broughtBy(mentions: Mentions, names: Names): string[] {
    const brought = new Set<string>();
    const bring = (table: string, reveals: (column: string) => boolean): void => {
      for (const key of [table, `${schemaOf(table)}.*`]) {
        for (const { column, labels } of this.#entries.get(key) ?? [])
          if (column === undefined || reveals(column)) for (const label of labels) brought.add(label);
      }
    };
    for (const mention of mentions.tables) {
      const reveals = (column: string): boolean => isRevealed(mentions, names, mention, column);
      for (const table of tablesFor(mention, this.searchPath)) {
        for (const relative of reachable([table], (one) => names.relatives.get(one) ?? []))
          bring(relative, reveals);
        for (const source of this.#beneath(table, names)) bring(source, () => true);
      }
    }
    return [...brought];
  }

  /** A view that has entries of its own is taken at their word. */
  #beneath(table: string, { sources, relatives }: Names): Iterable<string> {
    // The planner's statistics hold samples of every table.
    if (table.startsWith("pg_catalog.pg_stat")) return this.#entries.keys();
    const sourcesOf = (view: string): string[] => (this.#entries.has(view) ? [] : (sources.get(view) ?? []));
    return reachable(sourcesOf(table), (one) => [...sourcesOf(one), ...(relatives.get(one) ?? [])]);
  }
}

/** Errs toward yes: a name counts wherever in the statement it stands. */
function isRevealed({ columns }: Mentions, names: Names, table: TableMention, column: string): boolean {
  const bare = columns.get("");
  // As in `t.to_json`.
  const takesRow = (name: string): boolean =>
    names.functions.get(name)?.some(({ takes }) => takes === "row") ?? false;
  return (
    table.isWhole ||
    Boolean(bare?.has(column)) ||
    table.qualifiers.some(
      (qualifier) =>
        bare?.has(qualifier) ||
        [...(columns.get(qualifier) ?? [])].some((name) => name === column || name === "*" || takesRow(name)),
    )
  );
}

function reachable(start: string[], next: (name: string) => string[]): Set<string> {
  const found = new Set(start);
  for (const name of found) for (const other of next(name)) found.add(other);
  return found;
}
