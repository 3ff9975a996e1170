import { beforeAll, describe, expect, test } from "vitest";
import {
  expectAllowed,
  Fixture,
  type Grant,
  officialClients,
  type Remit,
  serve,
  tool,
} from "../support/index.ts";

const text = (value) => ({ type: "text", text: value });
const json = (value) => text(JSON.stringify(value));
const returning = (result) => tool({}, { result });
const structured = (value) => returning({ content: [json(value)], structuredContent: value });

const CARD = "4111-1111";
const order = { id: "A-17", status: "paid", card: CARD };
const orders = [1, 2, 3, 4].map((id) => ({ id, card: CARD }));
const image = { type: "image", data: "aGVsbG8=", mimeType: "image/png" };
const rich = {
  content: [image, { ...text("naïve 😀"), annotations: { priority: 1 }, future: true }],
  structuredContent: { nested: [null, { a: 1.5 }] },
  _meta: { "vendor/trace": "t-1" },
  unknownField: 7,
};
const richDefinition = {
  title: "Rich",
  description: "Returns many kinds of content.",
  annotations: { readOnlyHint: true },
  _meta: { "vendor/owner": "shop" },
};
const tools = {
  order: {
    ...structured(order),
    outputSchema: tool({ id: "string", status: "string", card: "string" }).inputSchema,
  },
  mixed: returning({ content: [json(order), text(`Card ${CARD}`), image], _meta: { card: CARD } }),
  failing: returning({ isError: true, content: [text(`Card ${CARD} was declined`)] }),
  throwing: tool({}, { error: { code: -32000, message: `Card ${CARD} was declined` } }),
  list: returning({ content: [json(orders)] }),
  wrapped_list: structured({ orders }),
  large: returning({ content: [text("x".repeat(3000))] }),
  small: returning({ content: [text("x".repeat(100))] }),
  rich: { ...returning(rich), ...richDefinition },
  big_number: tool({}, { rawResult: '{"content":[],"structuredContent":{"id":9007199254740993,"card":1}}' }),
};
const shop = new Fixture({ tools });
let remit: Remit;
let limited: Grant;
let open: Grant;

beforeAll(async () => {
  remit = await serve(`
version: 1
name: results
servers:
  shop:
    command: node
    args: ${shop.args}
    prefix: false
    tools: { ${Object.keys(tools).map((name) => `${name}: { effect: read }`)} }
roles: { staff: [shop.*] }
users: { ana: { roles: [staff] } }
agents:
  limited:
    start: read
    steps:
      read:
        allow:
          shop.order: { fields: [id, status] }
          shop.mixed: { fields: [id, status] }
          shop.failing: { fields: [id] }
          shop.throwing: { fields: [id] }
          shop.big_number: { fields: [id] }
          shop.list: { fields: [id], rows: 2 }
          shop.wrapped_list: { rows: 3 }
          shop.large: { bytes: 1000 }
          shop.small: { bytes: 1000 }
  open:
    start: read
    steps:
      read: { allow: { shop.*: {} } }
`);
  limited = await remit.startRun("limited", { user: "ana" });
  open = await remit.startRun("open", { user: "ana" });
});

describe("fields", () => {
  test("filters structured content and JSON text alike, and says so", async () => {
    const result = await expectAllowed(remit.call(limited, "order"));
    expect(result.structuredContent).toEqual({ id: "A-17", status: "paid" });
    expect(JSON.parse(result.content[0].text)).toEqual({ id: "A-17", status: "paid" });
    expect(result._meta["remit/filtered"]).toBeDefined();
  });

  test("narrows the output schema", async () => {
    const { outputSchema } = (await remit.tools(limited)).order;
    expect(Object.keys(outputSchema.properties)).toEqual(["id", "status"]);
    expect(outputSchema.required).toEqual(["id", "status"]);
  });

  test.each(officialClients)("leaves a result that client $name validates", async ({ connect }) => {
    const client = await connect(remit, limited);
    await client.listTools();
    const result = await client.callTool({ name: "order", arguments: {} });
    expect(result.structuredContent).toEqual({ id: "A-17", status: "paid" });
  });

  test.each(["mixed", "failing", "throwing"])("withholds what it cannot filter in %s", async (name) => {
    expect((await remit.call(open, name)).text).toContain(CARD);
    const reply = await remit.call(limited, name);
    expect(reply.status).toBe(200);
    expect(reply.text).not.toContain(CARD);
    expect(reply.text).not.toContain(image.data);
  });
});

test("rows cuts the outermost lists", async () => {
  const list = await expectAllowed(remit.call(limited, "list"));
  expect(JSON.parse(list.content[0].text)).toEqual([{ id: 1 }, { id: 2 }]);
  const wrapped = await expectAllowed(remit.call(limited, "wrapped_list"));
  expect(wrapped.structuredContent).toEqual({ orders: orders.slice(0, 3) });
  expect(JSON.parse(wrapped.content[0].text)).toEqual({ orders: orders.slice(0, 3) });
  expect(wrapped._meta["remit/filtered"]).toBeDefined();
});

test("bytes withholds a larger result whole", async () => {
  const reply = await remit.call(limited, "large");
  expect(reply.result.isError).toBe(true);
  expect(reply.text).not.toContain("xxx");
  expect(await expectAllowed(remit.call(limited, "small"))).toEqual(tools.small.does.result);
});

describe("with no limits", () => {
  test("definitions, results and errors arrive as the upstream sent them", async () => {
    expect((await remit.tools(open)).rich).toMatchObject(richDefinition);
    expect((await remit.call(open, "rich")).result).toEqual(rich);
    expect((await remit.call(open, "failing")).result).toEqual(tools.failing.does.result);
    expect((await remit.call(open, "throwing")).error).toEqual(tools.throwing.does.error);
  });

  test("replies declare UTF-8", async () => {
    expect((await remit.call(open, "rich")).headers.get("content-type")).toMatch(/charset=utf-8/i);
  });
});

test("integers above 2^53 keep their digits, filtered or not", async () => {
  expect((await remit.call(open, "big_number")).text).toContain('{"id":9007199254740993,"card":1}');
  expect((await remit.call(limited, "big_number")).text).toContain('{"id":9007199254740993}');
});
