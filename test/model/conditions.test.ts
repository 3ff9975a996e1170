import { describe, expect, test } from "vitest";
import { passes } from "../../src/model/conditions.ts";
import { readNumber } from "../../src/model/json.ts";
import { findViolation } from "../../src/model/scope.ts";

const NOW = Date.parse("2026-03-10T00:00Z");
const BIG = readNumber("9007199254740993");

describe.each([
  {
    kind: "one_of",
    bound: ["A-17", 7, true, BIG],
    yes: ["A-17", 7, true, readNumber("9007199254740993.0")],
    no: ["a-17", "A-17 ", "7", "true", 9007199254740992, null, { id: "A-17" }],
  },
  { kind: "min", bound: 0, yes: [0, -0, BIG], no: [-1, readNumber("-1e-400"), "1", true, null] },
  {
    kind: "max",
    bound: 200,
    yes: [200, -5],
    no: [200.01, readNumber("200.00000000000000001"), readNumber("1e999"), "5"],
  },
  {
    kind: "under",
    bound: ["/work/caf\u00e9"],
    yes: ["/work/caf\u00e9", "/work/cafe\u0301/a", "/work/caf\u00e9/..a"],
    no: ["/work", "/work/caf\u00e9s", "/work/caf\u00e9/../b", "work/caf\u00e9", "", 1],
  },
  {
    kind: "host",
    bound: ["a.test", "*.b.test", "c.test:8080"],
    yes: ["https://a.test", "HTTP://A.TEST./x?y#z", "https://x.y.b.test", "http://c.test:8080/"],
    no: [
      "https://a.test.evil.test",
      "https://a.test@evil.test",
      "https://evil.test\\@a.test",
      "https://evil.test#a.test",
      "https://b.test",
      "https://xb.test",
      "http://c.test",
      "ftp://a.test",
      "//a.test",
      " https://a.test",
      "https://a.te\nst",
      "https://\u0430.test",
    ],
  },
  {
    kind: "domain",
    bound: ["a.test"],
    yes: ["u@a.test", "U@A.TEST", "Ann <u@a.test>", '"Lee, Ann" <u@a.test>, v@a.test', "u@a.test; v@a.test"],
    no: [
      "u@x.a.test",
      "u@a.test.evil.test",
      "u@a.test, v@evil.test",
      '"u@a.test" <v@evil.test>',
      '"v@evil.test" <u@a.test>',
      "u@a.test\r\nBcc: v@evil.test",
      "v%evil.test@a.test",
      "u@a.test v@evil.test",
      "a.test",
      "",
    ],
  },
  {
    kind: "relative_path",
    bound: true,
    yes: ["a/b.txt", "a..b", ".github/x", "a%20b", "100%"],
    no: [
      "",
      "/a",
      "~/a",
      "../a",
      "a/./b",
      "a/..",
      "%2e%2e/a",
      "%252e%252e%252fa",
      "a/..;/b",
      "a\\b",
      "a?b",
      "a%23b",
      "C:a",
      "\uff0e\uff0e/a",
      "a%00",
      "%c0%ae%c0%ae/a",
    ],
  },
  { kind: "pattern", bound: "A-\\d+|B", yes: ["A-1", "B"], no: ["A-1x", "xB", "A-1\n", "A-\u0661", "", 1] },
  { kind: "pattern", bound: "(a+)+", yes: ["aaa"], no: [`${"a".repeat(80)}!`] },
  {
    kind: "not_before",
    bound: Date.parse("2026-03-01T00:00Z"),
    yes: ["2026-03-01", "2026-02-28T23:00:00-01:00"],
    no: [
      "2026-02-28",
      "2026-03-01T00:30:00+01:00",
      "2026-03-02T00:00:00",
      "2026-02-30",
      "2026-13-01",
      "March 5, 2026",
      NOW,
    ],
  },
  {
    kind: "not_after",
    bound: Date.parse("2026-03-01T12:00Z"),
    yes: ["2026-02-28", "2026-03-01t12:00:00z"],
    no: ["2026-03-01", "2026-03-01T12:00:00.001Z"],
  },
  { kind: "max_age_ms", bound: 86_400_000, yes: ["2026-03-09"], no: ["2026-03-08T23:59:59Z", "yesterday"] },
])("$kind $bound", ({ kind, bound, yes, no }) => {
  const passing = (value) => passes({ kind, bound }, value, NOW);
  test("passes", () => expect(yes.filter(passing)).toEqual(yes));
  test("fails", () => expect(no.filter(passing)).toEqual([]));
});

test.each([
  [{ o: { id: 1 } }, true, true],
  [{ o: [{ id: 1 }, { id: [1, 1] }] }, true, true],
  [{ "o.id": 1 }, true, true],
  [{}, false, true],
  [{ o: null }, false, true],
  [{ o: [] }, false, true],
  [{ o: [{ id: 1 }, {}] }, false, true],
  [{ o: [{ id: 1 }, { id: 2 }] }, false, false],
  [{ o: { id: [1, null] } }, false, false],
  [{ o: { id: 1 }, "o.id": 2 }, false, false],
  [{ o: '{"id":2}' }, false, false],
])("o.id = 1 for %j: %s, and %s if optional", (args, ...expected) => {
  const admitted = [undefined, true].map((optional) => {
    const constraint = { conditions: [{ kind: "one_of", bound: [1] }], optional };
    return !findViolation({ args: { "o.id": constraint } }, args, NOW);
  });
  expect(admitted).toEqual(expected);
});
