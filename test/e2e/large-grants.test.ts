import { beforeAll, expect, test } from "vitest";
import { expectAllowed, expectRefused, Fixture, type Remit, serve, tool } from "../support/index.ts";

const thousand = (prefix) => Array.from({ length: 1000 }, (_, index) => `${prefix}${index}`);
const names = thousand("tool_");
const big = new Fixture({
  tools: Object.fromEntries(names.map((name) => [name, tool({ id: "string" })])),
  pageSize: 300,
});
let remit: Remit;

beforeAll(async () => {
  remit = await serve(`
version: 1
name: large
servers:
  big:
    command: node
    args: ${big.args}
    tools: { ${names.map((name) => `${name}: { effect: read }`).join(", ")} }
roles: { staff: [big.*] }
users: { ana: { roles: [staff] } }
agents:
  wide:
    start: work
    steps:
      work: { allow: { big.*: {} } }
  deep:
    inputs: { ids: [string] }
    start: work
    steps:
      work: { allow: { big.tool_0: { args: { id: $input.ids } } } }
`);
});

test("a grant with 1,000 tools lists and calls them, with a token that fits a header", async () => {
  const grant = await remit.startRun("wide", { user: "ana" });
  expect(grant.tools).toHaveLength(1000);
  expect(grant.token.length).toBeLessThan(2000);
  expect(Object.keys(await remit.tools(grant))).toHaveLength(1000);
  await expectAllowed(remit.call(grant, "big__tool_999", { id: "x" }));
});

test("a grant with 1,000 object ids admits those and no other", async () => {
  const grant = await remit.startRun("deep", { user: "ana", inputs: { ids: thousand("order-") } });
  expect(grant.token.length).toBeLessThan(2000);
  await expectAllowed(remit.call(grant, "big__tool_0", { id: "order-999" }));
  const beyond = remit.call(grant, "big__tool_0", { id: "order-1000" });
  const { message } = await expectRefused(beyond, "argument_not_allowed", big);
  expect(message.length).toBeLessThan(2000);
});

test("a scope too large for its token is fetched with that token, and no other", async () => {
  const start = () => remit.startRun("deep", { user: "ana", inputs: { ids: thousand("order-") } });
  const [grant, other] = [await start(), await start()];
  const fetchScope = ({ token }) => remit.request(`GET /v1/grants/${grant.grant}/scope`, { token });
  expect((await fetchScope(grant)).text).toContain("order-999");
  expect([401, 403, 404]).toContain((await fetchScope(other)).status);
});
