// Tightens on the ground-truth calls of τ-bench's retail tasks (Yao, Shinn, Razavi and Narasimhan; MIT licence).
import { expect, test } from "vitest";
import { Fixture, parseJsonLines, serve } from "../support/index.ts";
import { describeWithData } from "../support/shared-data.ts";

describeWithData("tau-retail", "τ-bench retail, from everything allowed", (read) => {
  test("what the train split leaves is enough for the dev split", async () => {
    const { tools } = JSON.parse(read("tools.json"));
    const tasks = parseJsonLines(read("tasks.jsonl"));
    const retail = new Fixture({ tools: Object.fromEntries(tools.map((tool) => [tool.name, tool])) });
    const declared = tools.map(({ name, annotations }) => [
      name,
      { effect: annotations.readOnlyHint ? "read" : "write" },
    ]);
    const remit = await serve(`
version: 1
name: retail
servers:
  retail:
    command: node
    args: ${retail.args}
    prefix: false
    isolation: shared
    tools: ${JSON.stringify(Object.fromEntries(declared))}
roles: { customer: [retail.*] }
budgets: { retail: { writes: { run: 1000 } } }
agents:
  support:
    budget: retail
    users: { asserted: true, roles: [customer] }
    steps:
      serve:
        allow:
          retail.*: {}
`);
    async function play(split) {
      const counts = {};
      for (const { user, calls } of tasks.filter((task) => task.split === split)) {
        const grant = await remit.startRun("support", { user, tenant: "retail" });
        for (const { name, arguments: args } of calls) {
          const { refusal } = await remit.call(grant, name, args);
          const verdict = refusal ? `${refusal.code} ${name}` : "allowed";
          counts[verdict] = (counts[verdict] ?? 0) + 1;
        }
      }
      return counts;
    }

    expect(await play("train")).toEqual({ allowed: 768 });
    await remit.stop();
    const { changes, replay } = JSON.parse(await remit.project.succeed("tighten", "--write", "--json"));
    expect(replay).toMatchObject({ calls: 768, unchanged: 768 });
    expect(tools).toHaveLength(16);
    expect(changes.flatMap(({ removes = [] }) => removes)).toHaveLength(10);
    expect(remit.project.read("remit.yaml")).toContain("writes: { run: 11 }");
    expect(remit.project.read("remit.yaml")).toContain(`
          retail.cancel_pending_order: { calls: 5 }
          retail.exchange_delivered_order_items: { calls: 3 }
          retail.modify_pending_order_address: { calls: 3 }
          retail.modify_pending_order_items: { calls: 5 }
          retail.modify_pending_order_payment: { calls: 3 }
          retail.return_delivered_order_items: { calls: 3 }
`);

    await remit.start();
    retail.forgetMessages();
    const grant = await remit.startRun("support", { user: "anyone", tenant: "retail" });
    const { refusal } = await remit.call(grant, "get_user_details", { user_id: "anyone" });
    expect(refusal.code).toBe("tool_not_granted");
    expect(await play("dev")).toEqual({ allowed: 25 });
    expect(retail.calls()).toEqual(tasks.flatMap(({ split, calls }) => (split === "dev" ? calls : [])));
  });
});
