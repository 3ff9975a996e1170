import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import includeSchema from "../../schema/include.schema.json";
import remitSchema from "../../schema/remit.schema.json";
import { includedFileSchema, jsonSchemaOf, mainFileSchema } from "../../src/config/schema.ts";
import { VALID } from "./fixture.ts";

const ajv = new Ajv({ strict: false });
const [isMain, isIncluded] = [ajv.compile(remitSchema), ajv.compile(includeSchema)];

test("the published schemas are current (npm run schema)", () => {
  expect(remitSchema).toEqual(jsonSchemaOf(mainFileSchema));
  expect(includeSchema).toEqual(jsonSchemaOf(includedFileSchema));
});

test("an editor accepts what Remit accepts", () => {
  isMain(parse(VALID));
  expect(isMain.errors).toBeNull();
  expect(isIncluded(parse(VALID.replace("name: helpdesk", "")))).toBe(true);
  expect(isIncluded(parse(VALID))).toBe(false);
});

test.each([
  ["command:", "comand:"],
  ["effect: read", "effect: reed"],
  ["ttl: 5m", "ttl: soon"],
  ["max: 200", "max: lots"],
  ["max: 200", "most: 200"],
  ["version: 1", ""],
])("an editor marks %s → %s", (from, to) => {
  expect(isMain(parse(VALID.replace(from, to)))).toBe(false);
});
