import fc from "fast-check";
import { expect, test } from "vitest";
import {
  canonicalJson,
  compareNumbers,
  parseJson,
  prettyJson,
  readNumber,
  stringifyJson,
} from "../../src/model/json.ts";

const BIG = "12345678901234567890";

test("numbers keep their digits", () => {
  const literal = fc.stringMatching(/^-?[1-9]\d{0,30}(\.\d{0,25}[1-9])?$/, { size: "max" });
  fc.assert(
    fc.property(literal, (digits) => {
      const text = `{"s":"\\\\\\"9","n":[${digits}]}`;
      expect(stringifyJson(parseJson(text))).toBe(text);
      expect(stringifyJson(parseJson(prettyJson(parseJson(text))))).toBe(text);
    }),
    { numRuns: 500 },
  );
});

test("neighbouring integers stay apart, in comparisons and hashes", () => {
  fc.assert(
    fc.property(fc.bigInt(), (integer) => {
      const [low, high] = [integer, integer + 1n].map((value) => readNumber(String(value)));
      expect(compareNumbers(low, high)).toBe(-1);
      expect(canonicalJson(low)).not.toBe(canonicalJson(high));
    }),
  );
});

test("the canonical form ignores the order of keys, and loses nothing", () => {
  const reversed = (value) => {
    if (Array.isArray(value)) return value.map(reversed);
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(
      Object.entries(value)
        .reverse()
        .map(([key, member]) => [key, reversed(member)]),
    );
  };
  fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.jsonValue(), { minKeys: 2 }), (value) => {
      expect(canonicalJson(reversed(value))).toBe(canonicalJson(value));
      expect(JSON.parse(canonicalJson(value))).toEqual(JSON.parse(JSON.stringify(value)));
    }),
  );
});

test.each([
  ["1.0", "1"],
  ["1e2", "100"],
  ["-0", "0"],
  ["1.50000000000000000000", "1.5"],
  [`${BIG}.0`, BIG],
  ["1000000000000000000000", "1e21"],
])("%s and %s have one canonical form", (left, right) => {
  expect(canonicalJson(parseJson(left))).toBe(canonicalJson(parseJson(right)));
});

test.each([
  '{"a":1,"a":2}',
  '{"__proto__":{"admin":true}}',
  '{"\\u005f_proto__":1}',
  '{"constructor":1}',
  '"\\ud800"',
])("%s reads the same beside a long number as alone", (text) => {
  const [beside] = parseJson(`[${text},${BIG}]`);
  expect(stringifyJson(beside)).toBe(stringifyJson(parseJson(text)));
  expect(beside.admin).toBeUndefined();
});

test("depth is refused by the setting's name, and brackets in text do not count", () => {
  expect(() => parseJson("[".repeat(1_000_000), 128)).toThrow("limits.json_depth");
  expect(parseJson('[["[[["]]', 2)).toEqual([["[[["]]);
});
