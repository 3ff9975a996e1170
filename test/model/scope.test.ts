import fc from "fast-check";
import { expect, test } from "vitest";
import { pickFields } from "../../src/gateway/fields.ts";
import { ExactNumber } from "../../src/model/json.ts";
import { admits, covers, intersect, scopeOf } from "../../src/model/scope.ts";
import { allowsTable } from "../../src/model/tables.ts";

// Few values, close together, so that random scopes overlap and random calls are often admitted.
const NOW = Date.parse("2026-03-10T00:00Z");
const DAY = 86_400_000;
const of = fc.constantFrom;
const some = (...items) => fc.subarray(items, { minLength: 1 });
const rarely = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, arbitrary);
const kind = (name, bound) => bound.map((value) => ({ kind: name, bound: value }));
const NUMBERS = [1, 2, new ExactNumber("2.00000000000000000001"), 3];

const FAMILIES = {
  number: [NUMBERS, kind("min", of(...NUMBERS)), kind("max", of(...NUMBERS))],
  path: [["/a", "/a/b", "/a/b/c", "/ab"], kind("under", some("/", "/a", "/a/b", "/ab"))],
  url: [
    ["https://a.test", "http://x.a.test", "http://x.a.test:81", "https://y.x.a.test"],
    kind("host", some("*", "a.test", "*.a.test", "*.x.a.test", "x.a.test", "x.a.test:81", "*.a.test:80")),
  ],
  address: [
    ["u@a.test", "u@x.a.test", "u@a.test, v@b.test"],
    kind("domain", some("a.test", "*.a.test", "b.test", "x.a.test")),
  ],
  text: [
    ["a", "ab", "../a", "b"],
    kind("pattern", of("a.*", ".*a", "[ab]+")),
    kind("relative_path", of(true)),
  ],
  time: [
    ["2026-03-07", "2026-03-08T12:00Z", "2026-03-09"],
    kind("not_before", of(NOW - 3 * DAY, NOW - 2 * DAY)),
    kind("not_after", of(NOW - DAY, NOW)),
    kind("max_age_ms", of(DAY, 2 * DAY, 3 * DAY)),
  ],
};

function worldOf([values, ...kinds]) {
  const constraint = fc.record({
    conditions: fc.array(fc.oneof(kind("one_of", some(...values)), ...kinds, ...kinds), { maxLength: 2 }),
    optional: of(true, undefined),
  });
  const dense = (entries) =>
    Object.fromEntries(Object.entries(entries).filter(([, value]) => value !== undefined));
  const permit = fc.record({
    tool: of("t", "t", "t", "t", "t", "u"),
    ttl_ms: of(10, 20, 20, 20),
    args: fc.record({ x: fc.option(constraint, { nil: undefined }), "o.y": rarely(constraint) }).map(dense),
    only: rarely(fc.record({ "": some("x", "o", "z", "o.y"), o: rarely(some("y", "z")) }).map(dense)),
  });
  const value = of(...values);
  const leaf = fc.oneof(
    { arbitrary: value, weight: 6 },
    fc.array(value, { maxLength: 2 }),
    of(null, undefined),
  );
  const inner = fc.record({ y: leaf, z: rarely(value) }).map(dense);
  const args = fc.record({
    x: leaf,
    o: fc.oneof(inner, fc.array(inner, { maxLength: 2 }), of(undefined, undefined, "flat")),
    "o.y": rarely(value),
    z: rarely(value),
  });
  const call = fc.record({
    tool: of("t"),
    args: args.map(dense),
    nowMs: of(NOW, NOW + DAY),
    ageMs: of(0, 0, 10),
  });
  const scope = permit.map((one) => scopeOf([one]));
  return [scope, scope, fc.array(call, { minLength: 12, maxLength: 12 })];
}

const RUNS = 600;

test.each(Object.keys(FAMILIES))("an intersection admits exactly what both sides admit: %s", (family) => {
  const seen = { both: 0, one: 0 };
  const law = fc.property(...worldOf(FAMILIES[family]), (left, right, calls) => {
    const both = intersect(left, right);
    for (const call of calls) {
      const [a, b] = [admits(left, call), admits(right, call)];
      expect(admits(both, call)).toBe(a && b);
      if (a || b) seen[a && b ? "both" : "one"]++;
    }
    expect(covers(left, both) && covers(right, both) && covers(left, left)).toBe(true);
  });
  fc.assert(law, { numRuns: RUNS });
  expect(Math.min(seen.both, seen.one)).toBeGreaterThan(RUNS / 2);
});

test.each(Object.keys(FAMILIES))("covers never says yes wrongly: %s", (family) => {
  const seen = { yes: 0, admitted: 0 };
  const law = fc.property(...worldOf(FAMILIES[family]), (left, right, calls) => {
    for (const [wide, narrow] of [
      [left, right],
      [right, left],
    ]) {
      if (!covers(wide, narrow)) continue;
      const admitted = calls.filter((call) => admits(narrow, call));
      expect(admitted.filter((call) => !admits(wide, call))).toEqual([]);
      seen.yes++;
      seen.admitted += admitted.length;
    }
  });
  fc.assert(law, { numRuns: RUNS });
  expect(seen.yes).toBeGreaterThan(RUNS / 5);
  expect(seen.admitted).toBeGreaterThan(RUNS / 2);
});

const scopeWith = (parts) => scopeOf([{ tool: "t", ttl_ms: 10, ...parts }]);

test("an intersection shows the fields that both sides show", () => {
  const fields = some("a", "a.b", "a.b.c", "a.d", "ab");
  const result = { a: { b: { c: 1, e: 2 }, d: 3, f: 4 }, ab: 5, g: 6 };
  const shown = (names) => JSON.stringify(pickFields(result, names)).match(/\d/g) ?? [];
  fc.assert(
    fc.property(fields, fields, (left, right) => {
      const [a, b] = [scopeWith({ fields: left }), scopeWith({ fields: right })];
      const common = shown(left).filter((leaf) => shown(right).includes(leaf));
      expect(shown(intersect(a, b).get("t").fields)).toEqual(common);
      if (covers(a, b)) expect(shown(right)).toEqual(common);
    }),
  );
});

test("an intersection allows the tables that both sides allow, and covers is right about tables", () => {
  const patterns = fc.subarray(["a.*", "a.t", "a.u", "a.tt", "ab.*", "ab.t", "b.a"]);
  const tables = ["a.t", "a.u", "a.tt", "a.other", "a.t.u", "ab.t", "ab.other", "b.a", "b.other"];
  // A model that shares nothing with the algebra.
  const reached = (names) =>
    tables.filter((table) =>
      names.some((name) => name === table || (table.startsWith(name.split("*")[0]) && name.endsWith("*"))),
    );
  const seen = { yes: 0, no: 0 };
  const law = fc.property(patterns, patterns, (left, right) => {
    const [a, b] = [scopeWith({ tables: left }), scopeWith({ tables: right })];
    const both = intersect(a, b);
    const common = reached(left).filter((table) => reached(right).includes(table));
    expect(tables.filter((table) => allowsTable(both.get("t").tables, table))).toEqual(common);
    expect(covers(a, both) && covers(b, both)).toBe(true);
    expect(covers(a, b)).toBe(reached(right).length === common.length);
    seen[covers(a, b) ? "yes" : "no"]++;
  });
  fc.assert(law, { numRuns: RUNS });
  expect(Math.min(seen.yes, seen.no)).toBeGreaterThan(RUNS / 10);
});

test.each([
  { tables: ["a.t"] },
  { scan: 5 },
  { rows: 5 },
  { bytes: 5 },
  { calls: 0 },
  { ttl_ms: 5 },
  { fields: ["id"] },
  { preview_only: true },
  { approval: [{ kind: "signed", count: 1, ttl_ms: 1 }] },
])("the bound %j survives an intersection, and dropping it widens", (bound) => {
  const [bounded, open] = [scopeWith(bound), scopeWith({})];
  expect(intersect(open, bounded)).toEqual(bounded);
  expect(intersect(bounded, open)).toEqual(bounded);
  expect([covers(open, bounded), covers(bounded, open)]).toEqual([true, false]);
});
