import { expect, test } from "vitest";
import { validateArguments } from "../../src/gateway/validate.ts";
import { Shape } from "../../src/model/shape.ts";

const text = { type: "string" };
const object = (properties, rest) => ({ type: "object", properties, ...rest });
const named = object({ b: text });

test.each([
  ["a key that is not named", object({ a: text }), { a: "x" }, { a: "x", z: 1 }],
  ["a key of the prototype", object({}), {}, { constructor: 1 }],
  ["other keys, expressly", object({}, { additionalProperties: text }), { z: "x" }, { z: 1 }],
  ["patterned keys", object({}, { patternProperties: { "^x-": text } }), { "x-a": "x" }, { y: "x" }],
  ["a free-form map", object({ a: { type: "object" } }), { a: { z: { y: 1 } } }, { a: 1 }],
  [
    "objects in a list",
    object({ a: { type: "array", items: named } }),
    { a: [{ b: "x" }] },
    { a: [{ z: 1 }] },
  ],
  [
    "$defs",
    object({ a: { $ref: "#/$defs/n" } }, { $defs: { n: named } }),
    { a: { b: "x" } },
    { a: { z: 1 } },
  ],
  [
    "allOf and definitions",
    object({ a: { allOf: [{ $ref: "#/definitions/n" }] } }, { definitions: { n: named } }),
    { a: { b: "x" } },
    { a: { z: 1 } },
  ],
  ["recursion", object({ a: { $ref: "#" } }), { a: { a: {} } }, { a: { a: { z: 1 } } }],
  [
    "draft 4 bounds",
    object(
      { a: { minimum: 0, exclusiveMinimum: true } },
      { $schema: "http://json-schema.org/draft-04/schema#", id: "x" },
    ),
    { a: 1 },
    { a: 0 },
  ],
  ["draft 3 required", object({ a: { ...text, required: true } }), { a: "x" }, { a: 1 }],
  [
    "draft 7 tuples",
    object({ a: { type: "array", items: [text], additionalItems: false } }),
    { a: ["x"] },
    { a: ["x", "y"] },
  ],
  [
    "OpenAPI nullable",
    object({ a: { ...text, nullable: true }, b: { nullable: true } }),
    { a: null },
    { a: 1 },
  ],
  ["an unknown format", object({ a: { ...text, format: "ticket" } }), { a: "x" }, { a: 1 }],
  [
    "required with a default",
    object({ a: { ...text, default: "x" }, b: text }, { required: ["a", "b"] }),
    { b: "x" },
    { a: "x" },
  ],
  [
    "arguments named as keywords",
    object({ id: text, nullable: text, enum: text }),
    { id: "x", nullable: "x" },
    { id: 1 },
  ],
  [
    "dependencies on a key named id",
    object({ id: text, b: text }, { dependentRequired: { id: ["b"] } }),
    { id: "x", b: "x" },
    { id: "x" },
  ],
  ["a look-ahead", object({ a: { ...text, pattern: "^(?!x)" } }), { a: "y" }, { a: "x" }],
])("%s", (_, inputSchema, good, bad) => {
  const tool = { listedName: "t", spec: {}, definition: { inputSchema }, shape: new Shape(inputSchema) };
  expect(validateArguments(tool, structuredClone(good))).toEqual(good);
  expect(() => validateArguments(tool, bad)).toThrow(expect.objectContaining({ code: "invalid_arguments" }));
});

test("a dotted name reaches through lists, alternatives and keys with dots", () => {
  const shape = new Shape(
    object({ a: { anyOf: [{ type: "array", items: named }, { type: "null" }] }, "c.d": text }),
  );
  expect([...shape.at("a.b").types, ...shape.at("c.d").types]).toEqual(["string", "string"]);
  expect([shape.at("a.z"), shape.at("a.b.c"), shape.at("c")]).toEqual([undefined, undefined, undefined]);
});

test("a key is required only if every alternative requires it", () => {
  expect(
    new Shape({ required: ["a"], anyOf: [{ required: ["b", "c"] }, { required: ["b"] }] }).required,
  ).toEqual(["a", "b"]);
});
