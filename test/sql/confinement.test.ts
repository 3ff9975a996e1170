import fc from "fast-check";
import { expect, test } from "vitest";
import { findExcess, intersectPermits } from "../../src/model/scope.ts";

const NAMES = ["a", "b"];
const maybe = (value) => fc.option(value, { nil: undefined });
const byName = (value) => fc.dictionary(fc.constantFrom(...NAMES), value);
const lists = byName(fc.subarray(NAMES));
const permit = fc.record({
  tool: fc.constant("db.query"),
  ttl_ms: fc.constant(1),
  columns: maybe(lists),
  where: maybe(byName(lists)),
});

/** Every cell that two tables, with two columns of two values, can hold. */
const CELLS = NAMES.flatMap((table) =>
  NAMES.flatMap((column) => NAMES.flatMap((a) => NAMES.map((b) => ({ table, column, row: { a, b } })))),
);

function visible({ columns, where }) {
  return CELLS.filter(
    ({ table, column, row }) =>
      (columns?.[table]?.includes(column) ?? true) &&
      Object.entries(where?.[table] ?? {}).every(([name, values]) => values.includes(row[name])),
  );
}

test("an intersection shows what both permits show, and one that is covered shows no more", () => {
  fc.assert(
    fc.property(permit, permit, (left, right) => {
      const common = visible(left).filter((cell) => visible(right).includes(cell));
      const both = intersectPermits(left, right);
      expect(visible(both)).toEqual(common);
      expect(findExcess(left, both)).toBeUndefined();
      if (findExcess(left, right) === undefined) expect(visible(right)).toEqual(common);
    }),
  );
});
