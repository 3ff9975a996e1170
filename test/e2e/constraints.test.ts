import { beforeAll, describe, expect, test } from "vitest";
import {
  expectAllowed,
  expectRefused,
  Fixture,
  type Grant,
  type Remit,
  serve,
  tool,
} from "../support/index.ts";

const strings = { type: "array", items: { type: "string" } };
const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString();

// Each case is a tool with the one argument `value`: its schema, its constraint, and values to try.
const cases = {
  equal: { rule: "open", pass: ["open"], fail: ["Open", "open ", ""] },
  one_of: { rule: "[red, green]", pass: ["red", "green"], fail: ["blue", "red,green"] },
  flag: { schema: "boolean", rule: "false", pass: [false], fail: [true] },
  range: { schema: "number", rule: "{ min: 1, max: 200 }", pass: [1, 200, 99.5], fail: [0, -5, 200.01] },
  pattern: {
    rule: '{ pattern: "A-[0-9]+|none" }',
    pass: ["A-17", "none"],
    fail: ["xA-17", "A-17x", "A-17\n", "A-17none"],
  },
  backtracking: { rule: '{ pattern: "(a+)+b" }', pass: ["aab"], fail: ["a".repeat(5000)] },
  host: {
    rule: "{ host: docs.example.com }",
    pass: ["https://docs.example.com/guide?page=2"],
    fail: [
      "https://docs.example.com.evil.example/",
      "https://docs.example.com@evil.example/",
      "https://evil.example/docs.example.com",
      "not a URL",
    ],
  },
  domain: {
    rule: "{ domain: example.com }",
    pass: ["ana@example.com"],
    fail: [
      "ana@notexample.com",
      "ana@example.com.evil.example",
      "eve@evil.example, ana@example.com",
      '"ana@example.com" <eve@evil.example>',
      "ana@example.com\r\nBcc: eve@evil.example",
    ],
  },
  relative_path: {
    rule: "{ relative_path: true }",
    pass: ["docs/guide.md", "a..b"],
    fail: ["../x", "a/../b", "a/%2e%2e/b", "a?admin=1", "a#b"],
  },
  recent: { rule: "{ within: { last: 7d } }", pass: [daysAgo(6)], fail: [daysAgo(8), "yesterday"] },
  every_element: { schema: strings, rule: "[a, b]", pass: [["a"], ["b", "a"]], fail: [["a", "c"], []] },
  nested: {
    schema: { type: "array", items: { type: "object", properties: { sku: { type: "string" } } } },
    argument: "value.sku",
    rule: "S-1",
    pass: [[{ sku: "S-1" }, { sku: "S-1" }]],
    fail: [[{ sku: "S-1" }, { sku: "S-2" }], [{ sku: "S-1" }, {}], []],
  },
  missing: { optional: true, rule: "x", pass: ["x"], fail: [undefined] },
  optional: { optional: true, rule: "{ equals: x, optional: true }", pass: ["x", undefined], fail: ["y"] },
};

const mapCases = (each) => Object.entries(cases).map(([name, details]) => each(name, details));
const caseTools = mapCases((name, { schema = "string", optional }) => [
  name,
  tool({ [optional ? "value?" : "value"]: schema }),
]);
const app = new Fixture({
  tools: {
    ...Object.fromEntries(caseTools),
    send: tool({ to: "string", body: "string", "subject?": "string", "bcc?": "string" }),
    account: tool({ id: "integer" }),
    open_ended: { inputSchema: { type: "object", additionalProperties: true } },
  },
});
let remit: Remit;
let grant: Grant;

beforeAll(async () => {
  remit = await serve(`
version: 1
name: constraints
servers:
  app:
    command: node
    args: ${app.args}
    prefix: false
    tools:
      ${mapCases((name) => `${name}: { effect: read }`).join("\n      ")}
      send: { effect: write }
      account: { effect: read }
      open_ended: { effect: read }
roles: { staff: [app.*] }
users: { ana: { roles: [staff] } }
budgets: { work: { writes: { run: 100 } } }
agents:
  worker:
    budget: work
    start: work
    steps:
      work:
        allow:
          ${mapCases((name, { argument = "value", rule }) => `app.${name}: { args: { ${argument}: ${rule} } }`).join("\n          ")}
          app.send: { args: { to: ana@example.com }, free: [subject] }
          app.account: { args: { id: 9007199254740993 } }
          app.open_ended: {}
`);
  grant = await remit.startRun("worker", { user: "ana" });
});

test.each(Object.keys(cases))("%s admits its values, unchanged, and no others", async (name) => {
  const { pass, fail } = cases[name];
  for (const value of fail)
    await expectRefused(remit.call(grant, name, { value }), "argument_not_allowed", app);
  for (const value of pass) await expectAllowed(remit.call(grant, name, { value }));
  expect(app.calls()).toEqual(pass.map((value) => ({ name, arguments: { value } })));
});

describe("the pinned schema", () => {
  test.each([
    ["the wrong type", "range", { value: "5" }],
    ["a list in place of a value", "equal", { value: ["open"] }],
    ["a missing required argument", "send", { to: "ana@example.com" }],
    ["a key it does not name", "equal", { value: "open", admin: true }],
    ["a nested key it does not name", "nested", { value: [{ sku: "S-1", price: 0 }] }],
  ])("refuses %s", async (_, name, args) => {
    await expectRefused(remit.call(grant, name, args), "invalid_arguments", app);
  });

  test("lets other keys through where it expressly allows them", async () => {
    await expectAllowed(remit.call(grant, "open_ended", { anything: 1 }));
  });
});

test("a write refuses the optional arguments that its rule neither mentions nor frees", async () => {
  const mail = { to: "ana@example.com", body: "Hello", subject: "Hi" };
  await expectRefused(
    remit.call(grant, "send", { ...mail, bcc: "eve@evil.example" }),
    "argument_not_allowed",
    app,
  );
  await expectAllowed(remit.call(grant, "send", mail));
});

test("an integer above 2^53 is told from its neighbour, and forwarded digit for digit", async () => {
  const params = (id) => `{"name":"account","arguments":{"id":${id}}}`;
  const account = (id) =>
    remit.mcp(grant, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params(id)}}`);
  await expectRefused(account("9007199254740992"), "argument_not_allowed", app);
  await expectAllowed(account("9007199254740993"));
  expect(app.messages().at(-1).raw).toContain('"id":9007199254740993');
});

test("listed schemas show the model what it may pass", async () => {
  const tools = await remit.tools(grant);
  const value = (name) => tools[name].inputSchema.properties.value;
  expect(value("equal").enum ?? [value("equal").const]).toEqual(["open"]);
  expect(value("one_of").enum.toSorted()).toEqual(["green", "red"]);
  expect(value("range")).toMatchObject({ minimum: 1, maximum: 200 });
  expect(value("every_element").items.enum).toEqual(["a", "b"]);
  expect(tools.missing.inputSchema.required).toEqual(["value"]);
  expect(tools.optional.inputSchema.required ?? []).toEqual([]);
  expect(Object.keys(tools.send.inputSchema.properties)).toEqual(["to", "body", "subject"]);
});
