// examples/retail, and its policy under the ground-truth calls of τ-bench (Yao, Shinn, Razavi and Narasimhan; MIT licence).
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import {
  cliWith,
  Fixture,
  fixturePath,
  NodeProcess,
  parseJsonLines,
  type Remit,
  serve,
  tool,
  Upstream,
} from "../support/index.ts";
import { describeWithData } from "../support/shared-data.ts";

const example = (name) => resolve("examples/retail", name);
const text = (name) => readFileSync(example(name), "utf8");
const files = { "ownership.cedar": text("ownership.cedar") };

class Store extends Upstream {
  readonly args = JSON.stringify([fixturePath("recorder.mjs"), this.logFile, example("store.mjs")]);
}

test("the example's conversation goes as its README says", async () => {
  const store = new Store();
  const remit = await serve(text("remit.yaml").replace("[store.mjs]", store.args), { files });
  const env = { ...process.env, REMIT_URL: remit.url, REMIT_CREDENTIAL: await remit.credential("support") };
  const conversation = new NodeProcess([example("conversation.mjs")], { env });
  expect((await once(conversation.child, "close"))[0], conversation.stderr).toBe(0);

  expect(conversation.stdout).toContain('"paid_with":"voucher-1"');
  expect(text("README.md")).toContain(`\`\`\`\n${conversation.stdout.replace(/pln_\w+/, "pln_…")}\`\`\``);
  expect(store.calls().filter(({ name }) => name.startsWith("modify"))).toEqual([
    { name: "modify_pending_order_payment", arguments: { order_id: "R-2", payment_method_id: "voucher-1" } },
  ]);

  const stranger = await remit.startRun("support", { user: "c-102" });
  const found = await remit.call(stranger, "find_user_id_by_email", { email: "first@example.com" });
  expect(found.result.isError).toBe(true);
  expect(found.result).toEqual(
    (await remit.call(stranger, "find_user_id_by_email", { email: "nobody@example.com" })).result,
  );
  expect(found.text).not.toContain("c-101");

  const call = `--agent support --user c-101 --step change --tool retail.modify_pending_order_payment --args {"order_id":"R-2","payment_method_id":"card-1"} --attribute owner=c-101 --attribute state=pending`;
  const whatIf = (found) => cliWith(remit.project, {}, "explain", ...call.split(" "), "--found", found);
  expect(await whatIf("Order=R-2")).toMatchObject({ status: 0, body: { verdict: "allow" } });
  expect(await whatIf("Order=R-1")).toMatchObject({ status: 1, body: { code: "argument_not_allowed" } });
});

// Too long for every run.
if (process.env.FULL)
  describeWithData("tau-retail", "τ-bench retail, with one ownership policy and no lists of ids", (read) => {
    const TYPES = { order_id: "Order", payment_method_id: "PaymentMethod", user_id: "Customer" };
    const namingArguments = (args) => Object.keys(args).filter((name) => name in TYPES);
    const mapValues = (record, map) =>
      Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]));
    let retail: Fixture;
    let remit: Remit;
    let tasks = [];
    let owners = { orders: {}, payment_methods: {} };

    beforeAll(async () => {
      const { tools } = JSON.parse(read("tools.json"));
      tasks = parseJsonLines(read("tasks.jsonl"));
      owners = JSON.parse(read("owners.json"));
      const offered = Object.fromEntries(tools.map((each) => [each.name, each]));
      offered.get_order_details.does = {
        records: mapValues(owners.orders, ({ owner, status }) => ({ user_id: owner, status })),
      };
      // τ-bench has no tool that says whose a payment method is.
      offered.get_payment_method = tool(
        { payment_method_id: "string" },
        { records: mapValues(owners.payment_methods, (user_id) => ({ user_id })) },
      );
      retail = new Fixture({ tools: offered });

      // The example's types, policy, role and budget, with τ-bench's tools in one step: its calls list and confirm nothing first.
      const config = parse(text("remit.yaml"));
      config.servers.retail.args = JSON.parse(retail.args);
      config.servers.retail.tools = mapValues(offered, ({ annotations, inputSchema }) => ({
        effect: annotations?.readOnlyHint === false ? "write" : "read",
        objects: Object.fromEntries(
          namingArguments(inputSchema.properties).map((name) => [name, TYPES[name]]),
        ),
      }));
      config.agents.support.steps = { browse: { allow: { "retail.*": {} } } };
      remit = await serve(stringify(config), { files });
    }, 120_000);

    const anotherCustomer = (task) =>
      [...tasks.slice(tasks.indexOf(task)), ...tasks].find(({ user }) => user !== task.user).user;
    const writes = (calls) => calls.filter(({ name }) => !name.startsWith("get_"));

    /** Makes each task's calls in a run of its own, and counts the replies by refusal code. */
    async function replay(userFor, callsFor = (task) => task.calls) {
      const counts = {};
      for (const task of tasks) {
        const grant = await remit.startRun("support", { user: userFor(task) });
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
      expect(writes(retail.calls())).toEqual(tasks.flatMap(({ calls }) => calls));
    }, 180_000);

    test("each of them is refused in another customer's run", async () => {
      expect(await replay(anotherCustomer)).toEqual({ policy_denied: 793 });
      expect(writes(retail.calls())).toEqual([]);
    }, 180_000);

    test("another customer's payment method on one's own order is enough for a refusal", async () => {
      const tampered = ({ user, calls }) => {
        const [payment_method_id] = Object.entries(owners.payment_methods).find(
          ([, owner]) => owner !== user,
        );
        const paying = calls.filter((call) => "payment_method_id" in call.arguments).slice(0, 1);
        return paying.map((call) => ({ ...call, arguments: { ...call.arguments, payment_method_id } }));
      };
      expect(await replay(({ user }) => user, tampered)).toEqual({
        policy_denied: tasks.flatMap(tampered).length,
      });
      expect(writes(retail.calls())).toEqual([]);
    }, 180_000);
  });
