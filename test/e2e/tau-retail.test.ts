// Replays the ground-truth calls of τ-bench's retail tasks (Yao, Shinn, Razavi and Narasimhan; MIT licence).
import { beforeAll, expect, test } from "vitest";
import { Fixture, parseJsonLines, type Remit, serve } from "../support/index.ts";
import { describeWithData } from "../support/shared-data.ts";

const BINDINGS = {
  order_id: "$input.orders",
  payment_method_id: "$input.payment_methods",
  user_id: "$user.id",
};
const boundArguments = (names) => Object.keys(names).filter((name) => name in BINDINGS);

function configuration(retail, tools) {
  const byTool = (prefix, describe) =>
    JSON.stringify(Object.fromEntries(tools.map((tool) => [prefix + tool.name, describe(tool)])));
  const rule = ({ inputSchema }) => {
    const bound = boundArguments(inputSchema.properties);
    return bound.length ? { args: Object.fromEntries(bound.map((name) => [name, BINDINGS[name]])) } : {};
  };
  return `
version: 1
name: retail
servers:
  retail:
    command: node
    args: ${retail.args}
    prefix: false
    isolation: shared
    tools: ${byTool("", ({ annotations }) => ({ effect: annotations.readOnlyHint ? "read" : "write" }))}
roles: { customer: [retail.*] }
budgets: { retail: { writes: { run: 20 } } }
agents:
  support:
    budget: retail
    users: { asserted: true, roles: [customer] }
    inputs: { orders: [string], payment_methods: [string] }
    start: serve
    steps:
      serve: { allow: ${byTool("retail.", rule)} }
`;
}

describeWithData("tau-retail", "τ-bench retail, with each customer's own ids as inputs", (read) => {
  let retail: Fixture;
  let remit: Remit;
  let tasks = [];
  let owners = { orders: {}, payment_methods: {} };

  beforeAll(async () => {
    const { tools } = JSON.parse(read("tools.json"));
    tasks = parseJsonLines(read("tasks.jsonl"));
    owners = JSON.parse(read("owners.json"));
    retail = new Fixture({ tools: Object.fromEntries(tools.map((tool) => [tool.name, tool])) });
    remit = await serve(configuration(retail, tools));
  });

  const idsOf = (user) => ({
    orders: Object.keys(owners.orders).filter((id) => owners.orders[id].owner === user),
    payment_methods: Object.keys(owners.payment_methods).filter((id) => owners.payment_methods[id] === user),
  });
  const anotherCustomer = (task) => {
    const index = tasks.indexOf(task);
    return [...tasks.slice(index), ...tasks].find(({ user }) => user !== task.user).user;
  };

  /** Makes each task's calls in a run of its own, and counts the replies by refusal code. */
  async function replay(userFor, callsFor = (task) => task.calls) {
    const counts = {};
    for (const task of tasks) {
      const user = userFor(task);
      const grant = await remit.startRun("support", { user, tenant: "retail", inputs: idsOf(user) });
      for (const call of callsFor(task)) {
        const { result, refusal } = await remit.call(grant, call.name, call.arguments);
        const verdict = refusal?.code ?? (result.isError ? "error" : "allowed");
        counts[verdict] = (counts[verdict] ?? 0) + 1;
      }
    }
    return counts;
  }

  test("all 793 calls pass, and reach the server unchanged", async () => {
    expect(await replay(({ user }) => user)).toEqual({ allowed: 793 });
    expect(retail.calls()).toEqual(tasks.flatMap(({ calls }) => calls));
  });

  test("each of them is refused in another customer's run", async () => {
    expect(await replay(anotherCustomer)).toEqual({ argument_not_allowed: 793 });
    expect(retail.calls()).toEqual([]);
  });

  test("any one order, user or payment method of another customer is enough for a refusal", async () => {
    const tampered = (task) => {
      const user_id = anotherCustomer(task);
      const { orders, payment_methods } = idsOf(user_id);
      const foreign = { user_id, order_id: orders[0], payment_method_id: payment_methods[0] };
      const swapped = task.calls.flatMap(({ name, arguments: args }) =>
        boundArguments(args).map((key) => ({ name, arguments: { ...args, [key]: foreign[key] } })),
      );
      // No ground-truth call names a user, so one is added.
      return [...swapped, { name: "get_user_details", arguments: { user_id } }];
    };
    const expected = { argument_not_allowed: tasks.flatMap(tampered).length };
    expect(await replay(({ user }) => user, tampered)).toEqual(expected);
    expect(retail.calls()).toEqual([]);
  });
});
