/** From a rule's `columns` and `where` to their part of a permit. */
import type { RuleSpec } from "../config/rule-schema.ts";
import type { Confinement } from "../model/confinement.ts";
import { listOf } from "../model/json.ts";
import { type Lookup, operandsOf } from "./bind-constraint.ts";

/** A value that is not known yet matches no row. */
export function bindConfinement({ columns, where }: RuleSpec, lookup: Lookup): Confinement {
  const filters = Object.entries(where ?? {}).map(([table, filter]) => {
    const bound = Object.entries(filter).map(([column, written]) => [
      column,
      operandsOf(listOf(written), lookup)?.map(({ value }) => String(value)) ?? [],
    ]);
    return [table, Object.fromEntries(bound)];
  });
  return { columns, where: where && Object.fromEntries(filters) };
}
