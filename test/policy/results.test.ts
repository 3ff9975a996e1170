import { Ajv } from "ajv";
import fc from "fast-check";
import { expect, test } from "vitest";
import { pickSchema } from "../../src/gateway/fields.ts";
import { filterReply } from "../../src/gateway/filter.ts";
import { stringifyJson } from "../../src/model/json.ts";
import { object } from "../config/fixture.ts";

const text = { type: "string" };
const place = object(
  { city: text, street: text },
  { required: ["city", "street"], additionalProperties: false },
);
const order = (home, work, rest) =>
  object(
    { id: text, card: text, home, work, stops: { type: "array", items: work } },
    { required: ["id", "card", "home"], ...rest },
  );
const shared = { $ref: "#/$defs/place" };

const DIALECTS = {
  plain: order(place, place),
  definitions: order(shared, { anyOf: [shared, { type: "null" }] }, { $defs: { place } }),
  references: order(place, { $ref: "#/properties/home" }),
  wrapped: {
    $ref: "#/$defs/order",
    type: "object",
    $defs: { place, order: order({ allOf: [shared] }, shared) },
  },
};

// Each value spells its own field, so a leak shows wherever it lands.
const placeAt = (name) => ({ city: `<${name}.city>`, street: `<${name}.street>` });
const RESULT = {
  id: "<id>",
  card: "<card>",
  home: placeAt("home"),
  work: placeAt("work"),
  stops: [placeAt("stops"), placeAt("stops")],
};
const leavesIn = (value) => [...new Set(stringifyJson(value).match(/(?<=<)[\w.]+(?=>)/g))].sort();
const fieldLists = fc.subarray(["id", "home", "home.city", "work", "work.street", "stops", "stops.city"], {
  minLength: 1,
});

test.each(Object.keys(DIALECTS))(
  "a filtered result fits the listed schema and holds only its fields: %s",
  (dialect) => {
    const ajv = new Ajv({ strict: false });
    const content = [
      { type: "text", text: JSON.stringify(RESULT), _meta: RESULT },
      { type: "text", text: "Paid with <card>" },
      { type: "image", data: "<card>" },
    ];
    fc.assert(
      fc.property(fieldLists, fc.constantFrom(undefined, 1), fc.boolean(), (fields, rows, isError) => {
        const { result } = filterReply(
          { result: { content, structuredContent: RESULT, isError, _meta: RESULT, extra: RESULT } },
          { fields, rows },
          128,
        );
        const schema = stringifyJson(pickSchema(DIALECTS[dialect], fields));
        const shown = leavesIn(RESULT).filter(
          (leaf) => fields.includes(leaf) || fields.includes(leaf.split(".")[0]),
        );
        expect(leavesIn(result)).toEqual(shown);
        expect(JSON.parse(result.content[0].text)).toEqual(result.structuredContent);
        expect(ajv.validate(JSON.parse(schema), result.structuredContent)).toBe(true);
        expect(schema).not.toContain("card");
      }),
      { numRuns: 50 },
    );
  },
);

test("an error's message and data are withheld, since they could quote a field", () => {
  const { error } = filterReply(
    { error: { code: -1, message: "<card>", data: RESULT } },
    { fields: ["id"] },
    128,
  );
  expect([error.code, leavesIn(error)]).toEqual([-1, []]);
});

test("rows cuts lists and says so; bytes withholds the whole result", () => {
  const reply = { result: { content: [], structuredContent: RESULT } };
  const { result } = filterReply(reply, { rows: 1 }, 128);
  expect(result.structuredContent.stops).toHaveLength(1);
  expect(result.content.at(-1).text).toContain("1 row");
  const size = JSON.stringify(reply.result).length;
  expect(filterReply(reply, { bytes: size }, 128)).toEqual(reply);
  expect(leavesIn(filterReply(reply, { bytes: size - 1 }, 128))).toEqual([]);
});
