import { expect, test } from "vitest";
import { loadPolicy, object, problemsOf } from "./fixture.ts";

const YAML = `version: 1
name: shop
servers:
  shop:
    command: node
    tools:
      get: { effect: read, objects: { id: Order } }
      list: { effect: read, finds: { type: Order, in: orders, id: id } }
      cancel: { effect: write, objects: { id: Order } }
objects:
  Order:
    lookup: { tool: shop.get, args: { id: $id } }
    attributes: { owner: customer }
policies:
  user: [own.cedar]
roles: { staff: [shop.*] }
budgets: { all: { writes: { run: 1 } } }
agents:
  clerk:
    budget: all
    steps:
      work:
        allow:
          shop.get: {}
          shop.cancel: {}
`;
const OWN = "permit (principal, action, resource is Order) when { resource.owner == principal.id };";
const ALL = "permit (principal, action, resource);";
const text = { type: "string" };
const byId = object({ id: text }, { required: ["id"] });
const pins = {
  "shop.get": { inputSchema: byId, outputSchema: object({ customer: text }) },
  "shop.list": { inputSchema: object({}) },
  "shop.cancel": { inputSchema: byId },
};
const options = (cedar) => ({ pins, files: { "own.cedar": cedar } });
const problem = (file, line, cause) => ({ file, line, cause: expect.stringContaining(cause) });

test("the files that the cases alter are valid", () => expect(problemsOf(YAML, options(OWN))).toEqual([]));

test.each([
  ["{ id: Order }", "{ id: Ordre }", 7, 'no type of object "Ordre"'],
  ["{ id: Order }", "{ key: Order }", 7, "no argument"],
  ["type: Order", "type: Item", 8, 'no type of object "Item"'],
  ["list: { effect: read", "list: { effect: write", 8, "for read tools"],
  ["effect: write,", "effect: write, public: true,", 9, "for read tools"],
  ["get: { effect: read,", "get: { effect: read, public: true, labels: [x],", 7, "not public"],
  ["tool: shop.get", "tool: shop.cancel", 12, "not a declared read tool"],
  ["{ id: $id }", "{ id: A }", 12, "never gets the object's id"],
  ["{ id: $id }", "{ key: $id }", 12, "no argument"],
  ["owner: customer", "owner: custmer", 13, "no field"],
  [/ {4}lookup.*\n/, "", 11, "need a `lookup`"],
  ["objects:\n", "objects:\n  User: {}\n", 11, "already have"],
  ["name: shop", "name: shop\nenvironment: prod", 3, "not a known environment"],
  ["[own.cedar]", "[gone.cedar]", 15, "no file gone.cedar"],
  [
    "[own.cedar]",
    "[{ authzen: 'https://pdp.example.com', last_known_good: 1m }]",
    15,
    "only for public reads",
  ],
  ["shop.get: {}", "shop.get: { view: discover }", 24, "nothing to discover"],
  ["shop.get: {}", "shop.get: { view: summary }", 24, "summary"],
  ["shop.cancel: {}", "shop.cancel: { args: { id: $found.Order } }", 25, "Order"],
  ["policies:\n  user: [own.cedar]", "\n", 25, "could change any Order"],
])("%s as %j is an error at load", (from, to, line, cause) => {
  expect(problemsOf(YAML.replace(from, to), options(OWN))).toContainEqual(
    expect.objectContaining(problem("remit.yaml", line, cause)),
  );
});

test.each([
  [OWN.replace("when", "wen"), "wen"],
  [OWN.replace("owner", "ownr"), "ownr"],
  [OWN.replace("principal.id", "7 + principal.id"), "Long"],
  ['permit (principal, action == Action::"shop.cancle", resource);', "shop.cancle"],
  ['forbid (principal, action == Action::"shop.get", resource is Tool);', "impossible"],
  ['forbid (principal in Role::"staf", action, resource);', '"staf"'],
  ['forbid (principal, action, resource) when { principal in [Role::"staff", Role::"admn"] };', '"admn"'],
  [`@watermark("x") ${OWN}`, "watermark"],
  [`@rows("many") ${OWN}`, "rows"],
  [`@approval("finance") ${OWN}`, "no role"],
  [`@rows("1") ${OWN.replace("permit", "forbid")}`, "never apply"],
])("the policy %s is an error on its line", (policy, cause) => {
  // Past ten policies, Cedar's order is no longer the file's.
  const before = `// été\n${`${OWN}\n`.repeat(11)}`;
  const [first] = problemsOf(YAML, options(`${before}${policy}\n${OWN}`));
  expect(first).toMatchObject(problem("own.cedar", 13, cause));
});

test.each([
  ["", "no `permit`"],
  ["permit (principal == ?principal, action, resource);", "Templates"],
  [ALL, "could change any Order"],
  [`${OWN}\npermit (principal in Role::"staff", action, resource);`, "could change any Order"],
  [
    `${ALL}\nforbid (principal, action == Action::"shop.get", resource) when { resource.owner == "x" };`,
    "could change any Order",
  ],
])("the file %j is refused", (cedar, cause) => {
  expect(problemsOf(YAML, options(cedar))[0].cause).toContain(cause);
});

test.each([
  [YAML.replace("shop.cancel: {}", "shop.cancel: { args: { id: A-17 } }"), ALL],
  [YAML, `${ALL}\nforbid (principal, action, resource is Order) unless { resource.owner == principal.id };`],
])("a constraint or a forbid bounds a write (%#)", (yaml, cedar) => {
  expect(problemsOf(yaml, options(cedar))).toEqual([]);
});

test("a file as Windows saves it has the same policies on the same lines, and a change is a new version", () => {
  const load = (cedar) => loadPolicy(YAML, options(cedar));
  const cedar = `// Ours\n${OWN}\n\n${OWN}\n`;
  const saved = load(`\ufeff${cedar.replaceAll("\n", "\r\n")}`);
  expect(saved.layers[0].policies.map(({ source }) => source)).toEqual(["own.cedar:2", "own.cedar:4"]);
  expect(saved.version).toBe(load(cedar).version);
  expect(saved.version).not.toBe(load(OWN).version);
});

test.each([
  ['context.time < datetime("2030-01-07T09:00:00.001Z")', 1],
  ["context.hour < 10", 3_600_000],
  ['context["weekday"] == 1', 15 * 3_600_000],
])("a verdict on %s is not kept past the time that changes it", (condition, lastsMs) => {
  const { layers, catalog } = loadPolicy(YAML, options(`${OWN.replace(" };", ` && ${condition} };`)}`));
  const situation = {
    user: "ana",
    roles: [],
    attributes: {},
    agent: "clerk",
    step: "work",
    scope: [],
    key: "k",
  };
  const question = {
    situation,
    tool: catalog.tools.get("shop.get"),
    view: "full",
    object: { type: "Order", id: "1", attributes: { owner: "ana" } },
  };
  const allowedAfter = (ms) =>
    layers[0].decide({ ...question, nowMs: Date.parse("2030-01-07T09:00:00Z") + ms }).allowed;
  expect([0, lastsMs - 1, lastsMs].map(allowedAfter)).toEqual([true, true, false]);
});
