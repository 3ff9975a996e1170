import fc from "fast-check";
import { expect, test } from "vitest";
import { listedNames } from "../../src/policy/names.ts";

const tool = (server, name, prefix = true) => ({ id: `${server}.${name}`, server, name, prefix });

test.each([
  [[tool("shop", "get")], ["shop__get"]],
  [[tool("shop", "get", false)], ["get"]],
  [
    [tool("a", "get", false), tool("b", "get", false)],
    ["a__get", "b__get"],
  ],
  [[tool("a", "x.y/z")], ["a__x_y_z"]],
  [
    [tool("a", "x_y"), tool("a", "x.y")],
    ["a__x_y", expect.stringMatching(/^a__x_y_.{8}$/)],
  ],
])("%j", (tools, names) => expect([...listedNames(tools, 52).values()]).toEqual(names));

test("names are unique, fit every client and do not depend on order", () => {
  const part = fc.string({
    unit: fc.constantFrom("a", "_", "__", ".", "é", "a".repeat(9)),
    minLength: 1,
    maxLength: 3,
  });
  const one = fc.tuple(fc.constantFrom("a", "a_", "a__a"), part, fc.boolean()).map((parts) => tool(...parts));
  fc.assert(
    fc.property(fc.uniqueArray(one, { selector: ({ id }) => id, minLength: 8 }), (tools) => {
      const names = listedNames(tools, 20);
      expect(new Set(names.values()).size).toBe(tools.length);
      for (const name of names.values()) expect(name).toMatch(/^[\w-]{1,20}$/);
      expect(listedNames(tools.toReversed(), 20)).toEqual(names);
    }),
    { numRuns: 300 },
  );
});
