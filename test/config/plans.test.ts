import { expect, test } from "vitest";
import { problemsOf, VALID } from "./fixture.ts";

const SPEND = "spend: { arg: amount, currency: USD }";
const APPROVAL = "approval: { by: [finance] }";
const onTool = (keys) => VALID.replace(SPEND, () => `${SPEND}, ${keys}`);
const onRule = (...keys) => VALID.replace(APPROVAL, () => keys.join("\n            "));

function expectProblem(yaml, cause) {
  expect(problemsOf(yaml)[0]).toMatchObject({
    line: expect.any(Number),
    cause: expect.stringContaining(cause),
    fix: expect.stringMatching(/\w/),
  });
}

test("a full preview and a full approval rule load", () => {
  expect(
    problemsOf(onTool("preview: { tool: get_order, args: { order_id: A }, ids: id, versions: status }")),
  ).toEqual([]);
  expect(
    problemsOf(
      onRule(
        "approval: { by: [finance], count: 2, above: 5, not_requester: true, ttl: 4h, standing: { ttl: 1h, calls: 3 } }",
      ),
    ),
  ).toEqual([]);
});

test.each([
  ["filter: [amount]", "needs a preview"],
  ["preview: { ids: id }", "either `tool`"],
  ["preview: { dry_run: {}, ids: id }", "either `tool`"],
  ["preview: { tool: get_order, dry_run: { amount: 0 }, ids: id }", "either `tool`"],
  ["preview: { tool: refund, ids: id }", "not a declared read tool"],
  ["preview: { tool: get_order }", "binds nothing"],
  ["preview: { tool: get_order, fields: [id], versions: status }", "need `ids`"],
  ["preview: { tool: get_order, ids: id, send: { versions: amount } }", "needs `versions`"],
  ["preview: { tool: get_order, ids: id, send: { ids: a.b } }", "top-level"],
  ["preview: { tool: get_order, ids: id, send: { ids: nothing } }", "no argument"],
  ["preview: { tool: get_order, ids: id, args: { order_id: $args.nothing } }", "no argument"],
  ["preview: { tool: get_order, ids: nothing }", "no field"],
  ["preview: { dry_run: { dry: true }, ids: id }", "no argument"],
])("a tool with %s", (keys, cause) => expectProblem(onTool(keys), cause));

test.each([
  [["approval: { count: 2 }"], "Without `by`"],
  [["approval: { not_requester: true }"], "Without `by`"],
  [["approval: { by: [finanse] }"], "no role"],
  [["approval: { by: [finance], count: 0 }"], "at least 1"],
  [["approval: { standing: { ttl: 1h } }"], "calls"],
  [["plan: pln_1"], "$input"],
  [["plan: $input.nothing"], "not an input"],
  [["plan: $input.order", "preview: only"], "either makes a plan"],
])("a rule with %s", (keys, cause) => expectProblem(onRule(...keys), cause));

test("an amount needs its preview, and `above` an amount", () => {
  expectProblem(VALID.replace("arg: amount", "preview: total"), "there is none");
  expectProblem(VALID.replace("approval: none", "approval: { above: 5 }"), "declares no `spend`");
});
