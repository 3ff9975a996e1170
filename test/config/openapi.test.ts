import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { Config, loadConfig } from "../../src/config/load.ts";
import { YamlFile } from "../../src/config/yaml-file.ts";
import { compileSchema } from "../../src/gateway/schema-compiler.ts";
import { stringifyJson } from "../../src/model/json.ts";
import { definitionOf } from "../../src/model/operation.ts";
import { Shape } from "../../src/model/shape.ts";
import { contentOf } from "../../src/policy/policy.ts";
import { folderWith, object } from "./fixture.ts";

const REMIT = `version: 1
name: billing
servers:
  api:
    http: https://api.example.com/v1
    headers: { X-Version: "2" }
    openapi: api.yaml
    tools:
      op: { effect: write }
`;

const text = { type: "string" };
const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
const query = (name, schema = text, rest = {}) => ({ name, in: "query", schema, ...rest });
const id = { name: "id", in: "path", required: true, schema: text };
const json = (schema) => ({ requestBody: { required: true, content: { "application/json": { schema } } } });

function documentWith(operation, schemas = {}, rest = {}) {
  const item = { parameters: [id], post: { operationId: "op", ...operation } };
  return { openapi: "3.0.3", paths: { "/things/{id}": item }, components: { schemas }, ...rest };
}

function load(document, remit = REMIT) {
  const written =
    typeof document === "string" ? document : stringify(document, { aliasDuplicateObjects: false });
  return loadConfig(join(folderWith({ "remit.yaml": remit, "api.yaml": written }), "remit.yaml"));
}

const requestOf = (document) => load(document).spec.servers.api.tools.op.request;

/** Judges a body as the gateway does. */
function accepts(document) {
  const { inputSchema } = definitionOf("op", requestOf(document), false);
  const isValid = compileSchema(inputSchema);
  return (body) => isValid({ id: "1", body }) && !new Shape(inputSchema).findUnnamedKey({ body });
}

function problemOf(document, remit = REMIT) {
  try {
    load(document, remit);
  } catch (error) {
    if (!error.problems) throw error;
    return error.problems[0];
  }
}

const FULL = documentWith(
  {
    summary: "Change a thing",
    servers: [{ url: "https://elsewhere.example" }],
    parameters: [
      { ...id, description: "Its number.", schema: { type: "integer", default: 1, example: 7 } },
      { $ref: "#/components/parameters/a~1b" },
      query("tag", { type: "array", items: text }),
      { name: "x-version", in: "header", required: true, schema: text },
      { name: "X-Trace", in: "header", schema: text },
    ],
    ...json(ref("Thing")),
  },
  {},
  {
    servers: [{ url: "https://elsewhere.example/v9" }],
    components: {
      parameters: { "a/b": query("limit", { type: "integer" }, { required: true }) },
      schemas: { Thing: object({ "x-name": { ...text, "x-internal": true } }) },
    },
  },
);

test.each([
  ["YAML", stringify(FULL)],
  ["JSON", JSON.stringify(FULL, null, "\t")],
])("an operation in %s becomes a request, and the host stays", (_format, written) => {
  const { http, tools } = load(written).spec.servers.api;
  expect(http).toBe("https://api.example.com/v1");
  expect(tools.op.effect).toBe("write");
  expect(tools.op.request).toEqual({
    method: "POST",
    path: "/things/{id}",
    description: "Change a thing",
    params: { id: { type: "integer", description: "Its number." } },
    query: { limit: { type: "integer" }, tag: { type: "array", items: text } },
    body: object({ "x-name": text }),
    required: ["limit", "body"],
  });
});

test("only declared operations are read, and a written request wins", () => {
  const document = documentWith({});
  document.paths["/far"] = { $ref: "far.yaml" };
  document.paths["/bad"] = { post: { operationId: "bad", ...json({ $ref: "other.yaml" }) } };
  expect(Object.keys(load(document).spec.servers.api.tools)).toEqual(["op"]);
  const { tools } = load(
    document,
    `${REMIT}      bad: { effect: read, request: { method: GET, path: /own } }`,
  ).spec.servers.api;
  expect(tools.bad.request.path).toBe("/own");
});

test("3.0's keywords become JSON Schema 2020-12", () => {
  const properties = {
    state: { type: "string", enum: ["open"], nullable: true },
    price: { type: "number", minimum: 0, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: false },
    owner: { allOf: [ref("Name")], nullable: true },
  };
  expect(requestOf(documentWith(json(object(properties)), { Name: text })).body.properties).toEqual({
    state: { type: ["string", "null"], enum: ["open", null] },
    price: { type: "number", exclusiveMinimum: 0, maximum: 9 },
    owner: { anyOf: [{ allOf: [text] }, { type: "null" }] },
  });
});

test("a constraint beside a reference counts in 3.1 only", () => {
  const acceptsLong = (openapi) =>
    accepts(documentWith(json({ ...ref("Name"), maxLength: 2 }), { Name: text }, { openapi }))("long");
  expect(["3.0.3", "3.1.0"].map(acceptsLong)).toEqual([true, false]);
});

test("a bound keeps its digits", () => {
  const written = JSON.stringify(documentWith(json({ maximum: 1 }))).replace(":1}", ":9223372036854775807}");
  expect(stringifyJson(requestOf(written).body)).toBe('{"maximum":9223372036854775807}');
});

test.each([
  ["closed", object({ id: ref("Id"), name: text }, { required: ["id", "name"] })],
  ["open", object({ id: ref("Id"), name: text }, { required: ["id"], additionalProperties: true })],
  ["composed", { allOf: [object({ id: ref("Id") }), object({ name: text }, { required: ["id"] })] }],
])("a readOnly property is neither required nor accepted, in a %s object", (_kind, schema) => {
  const isAccepted = accepts(documentWith(json(schema), { Id: { ...text, readOnly: true } }));
  expect([{ name: "a" }, { name: "a", id: "1" }].map(isAccepted)).toEqual([true, false]);
});

test("a recursive schema is checked at every depth", () => {
  const schemas = {
    Folder: object({ entries: { type: "array", items: ref("Entry") } }),
    Entry: object({ size: { type: "integer" }, folder: ref("Folder"), link: ref("Entry") }),
  };
  const isAccepted = accepts(documentWith(json(ref("Folder")), schemas));
  fc.assert(
    fc.property(fc.array(fc.boolean(), { maxLength: 12 }), (links) => {
      const around = (leaf) => ({
        entries: [
          links.reduce((entry, link) => (link ? { link: entry } : { folder: { entries: [entry] } }), leaf),
        ],
      });
      expect([{ size: 1 }, { size: "1" }, { other: 1 }].map(around).map(isAccepted)).toEqual([
        true,
        false,
        false,
      ]);
    }),
  );
});

const chain = (length, link) =>
  Object.fromEntries(
    Array.from({ length: length + 1 }, (_, n) => [`S${n}`, n < length ? link(ref(`S${n + 1}`)) : text]),
  );
const withParameter = (parameter) => documentWith({ parameters: [parameter] });
const withPaths = (paths) => ({ openapi: "3.1.0", paths });
const list = { type: "array", items: text };

test.each([
  ["leads out of this document", "$ref: https", documentWith(json({ $ref: "https://example.com/a.json" }))],
  ["leads out of this document", "$ref: ./a", documentWith(json({ $ref: "./a.yaml#/A" }))],
  ["leads nowhere", "$ref:", documentWith(json(ref("Missing")))],
  ["leads nowhere", "$ref:", documentWith(json(ref("100%")))],
  ["leads back to itself", "A:", documentWith(json(ref("A")), { A: ref("B"), B: ref("A") })],
  [
    "passes 1000000 characters",
    "schema:",
    documentWith(
      json(ref("S0")),
      chain(20, (a) => object({ a, b: a, c: a })),
    ),
  ],
  [
    "more than 48 deep",
    "schema:",
    documentWith(
      json(ref("S0")),
      chain(60, (a) => object({ a })),
    ),
  ],
  ["$dynamicRef", "$dynamicRef:", documentWith(json({ $dynamicRef: "#a" }))],
  ["is not a schema", "a: string", documentWith(json(object({ a: "string" })))],
  [
    'header "X-Key" is required',
    "name: X-Key",
    withParameter(query("X-Key", text, { in: "header", required: true })),
  ],
  [
    'cookie "sid" is required',
    "name: sid",
    withParameter(query("sid", text, { in: "cookie", required: true })),
  ],
  [
    "takes multipart/form-data",
    "content:",
    documentWith({ requestBody: { content: { "multipart/form-data": {} } } }),
  ],
  ["style deepObject", "style:", withParameter(query("a", object({}), { style: "deepObject" }))],
  ["joined by commas", "explode:", withParameter(query("a", list, { explode: false }))],
  ["holds an object", "schema:", withParameter(query("a", { type: "array", items: object({}) }))],
  ["is a list", "schema:", withParameter({ ...id, schema: list })],
  ["has a media type", "content:", withParameter({ name: "a", in: "query", content: {} })],
  ["has no schema", "name: a", withParameter({ name: "a", in: "query" })],
  ["not an OpenAPI 3 parameter", "name: a", withParameter({ name: "a", in: "body" })],
  ["the same argument", "name: id", withParameter(query("id"))],
  ["the same argument", "name: body", documentWith({ parameters: [query("body")], ...json(text) })],
  ["has no {ID}", "name: ID", withParameter({ ...id, name: "ID" })],
  ["No parameter describes {a}", "get:", withPaths({ "/{a}": { get: { operationId: "op" } } })],
  ["cannot have a body", "requestBody:", withPaths({ "/": { get: { operationId: "op", ...json(text) } } })],
  ["does not send TRACE", "trace:", withPaths({ "/": { trace: { operationId: "op" } } })],
  [
    "same operationId",
    "operationId:",
    withPaths({ "/": { get: { operationId: "op" }, put: { operationId: "op" } } }),
  ],
  ["Swagger 2", "swagger:", { swagger: "2.0" }],
  ["not an OpenAPI 3.0 or 3.1", "openapi:", { openapi: "4.0.0" }],
])("a load fails with %j, at the line of %j", (cause, written, document) => {
  const problem = problemOf(document);
  expect(problem).toMatchObject({ file: "api.yaml", cause: expect.stringContaining(cause) });
  expect(stringify(document, { aliasDuplicateObjects: false }).split("\n")[problem.line - 1]).toContain(
    written,
  );
});

test("mistakes in remit.yaml are reported there", () => {
  expect(problemOf(FULL, REMIT.replace("op:", "Op:"))).toMatchObject({
    file: "remit.yaml",
    line: 9,
    fix: 'Did you mean "op"?',
  });
  expect(problemOf(FULL, REMIT.replace("api.yaml", "gone.yaml"))).toMatchObject({
    line: 7,
    cause: "There is no file gone.yaml.",
  });
  expect(problemOf(FULL, REMIT.replace("api.yaml", "https://example.com/api.yaml")).cause).toContain(
    "does not fetch",
  );
});

test("a version holds the document, and opens without the file", () => {
  const [header, servers] = REMIT.split(/(?=servers:)/);
  const loadIncluded = (document) => {
    const files = {
      "remit.yaml": `${header}include: [apis/billing.yaml]`,
      "apis/billing.yaml": servers,
      "apis/api.yaml": stringify(document),
    };
    return loadConfig(join(folderWith(files), "remit.yaml"));
  };
  const config = loadIncluded(FULL);
  const content = contentOf(config, new Map());
  expect(contentOf(loadIncluded(FULL), new Map())).toBe(content);
  expect(contentOf(loadIncluded(documentWith({})), new Map())).not.toBe(content);

  const { main, files } = JSON.parse(content);
  const stored = new Config(
    new YamlFile(join(folderWith({}), main), main, files[main]),
    (_path, name) => files[name],
  );
  expect(stored.spec).toEqual(config.spec);
});
