import { Validator } from "@seriousme/openapi-schema-validator";
import { Ajv2020 } from "ajv/dist/2020.js";
import { beforeAll, expect, test } from "vitest";
import { ROUTES } from "../../src/api/routes.ts";
import type { Remit } from "../support/index.ts";
import { CALLERS, CASES } from "./cases.ts";
import { type Scene, serveShop, setScene } from "./scene.ts";

const routes = new Map(
  ROUTES.map((route) => [`${route.method} ${route.path.replace(/:(\w+)/g, "{$1}")}`, route]),
);
const ajv = new Ajv2020({
  strict: false,
  formats: { starts_with: true, "date-time": (text) => !Number.isNaN(Date.parse(text)) },
});
let remit: Remit;
let document: object;
let resolved: { paths?: object };

beforeAll(async () => {
  remit = await serveShop();
  document = (await remit.request("GET /openapi.json")).body;
  resolved = new Validator().resolveRefs({ specification: structuredClone(document) });
});

function operationOf(line) {
  const [method, path] = line.split(" ");
  return resolved.paths[path][method.toLowerCase()];
}

function misfits({ content }, type, value) {
  const fits = ajv.compile(content[type].schema);
  return fits(value) ? [] : fits.errors;
}

test("the document is valid OpenAPI 3.1", async () => {
  const validator = new Validator();
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
  expect(validator.version).toBe("3.1");
  expect(new Set(ROUTES.map(({ name }) => name)).size).toBe(ROUTES.length);
});

test("every route has a row in cases.ts, with an outcome for every kind of caller", () => {
  expect(Object.keys(CASES).sort()).toEqual([...routes.keys()].sort());
  for (const { outcomes } of Object.values(CASES))
    expect(Object.keys(outcomes).sort()).toEqual([...CALLERS].sort());
});

test.each([
  {},
  { user: "" },
  { user: "ann", role: "admin" },
  { user: "ann", inputs: { order: { id: 1 } } },
  { user: "ann", allow: { "shop.get": { args: { id: { most: 1 } } } } },
])("the document and the server both refuse to start a run with %j", async (body) => {
  expect(misfits(operationOf("POST /v1/runs").requestBody, "application/json", body)).not.toEqual([]);
  expect((await remit.asAgent("clerk", "POST /v1/runs", body)).body.code).toBe("invalid_request");
});

test.each(Object.keys(CASES))("%s answers each caller as expected, and as documented", async (line) => {
  const { outcomes, request } = CASES[line];
  const { requestBody, responses, security } = operationOf(line);
  const seen = {};
  let scene: Scene | undefined;
  let given: Record<string, unknown> = {};
  for (const caller of CALLERS) {
    if (!scene) {
      scene = await setScene(remit);
      given = { run: scene.parent.run, grant: scene.parent.grant, ...(await request?.(scene)) };
    }
    const filled = line.replace(/\{(\w+)\}/g, (_, name) => given[name]);
    const { status, headers, body, text } = await remit.request(filled, {
      token: scene.bearers[caller],
      body: given.body,
    });
    seen[caller] = status;
    const response = status < 400 ? responses[status] : responses.default;
    if (status === 204) expect([response.content, text]).toEqual([undefined, ""]);
    else expect(misfits(response, headers.get("content-type"), body), text).toEqual([]);
    if (status >= 400) continue;

    // Parsing drops any field that the schema does not name.
    if (status !== 204) expect(routes.get(line).reply.parse(body)).toEqual(body);
    if (given.body) expect(misfits(requestBody, "application/json", given.body)).toEqual([]);
    else expect(requestBody?.required).toBeFalsy();
    const bearer = /agent|operator|auditor|approver/.exec(caller.toLowerCase())?.[0] ?? "grant";
    if (outcomes.nobody >= 400) expect(security).toContainEqual({ [bearer]: [] });
    else expect(security).toEqual([]);
    if (!line.startsWith("GET")) scene = undefined;
  }
  expect(seen).toEqual(outcomes);
});
