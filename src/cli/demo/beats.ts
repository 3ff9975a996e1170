/** The demo's story. Each beat continues from the one before. */
import { findPlan } from "../../broker/approvals/decide.ts";
import { findRecords } from "../../journal/query.ts";
import { verifyJournal } from "../../journal/verify.ts";
import { describeCost } from "../../model/describe-plan.ts";
import { stringifyJson } from "../../model/json.ts";
import type { CallRecord } from "../../model/records.ts";
import { plural } from "../../model/text.ts";
import type { Beat } from "./scene.ts";
import { OPERATOR } from "./stage.ts";

const LARGE_REFUND = { order_id: "A-17", amount: 120 };

export const BEATS: Beat[] = [
  {
    title: "A step sees only its own tools",
    async play(scene) {
      const { stage } = scene;
      scene.say("servers", `offer ${[...stage.deployment.policy.catalog.ids].join(", ")}`);
      scene.say("orchestrator", "starts a run for order A-17, in the step research");
      await stage.grant("/v1/runs", { user: "support-1", inputs: { order: "A-17" } });
      await scene.sees("shop__get_order");
    },
  },
  {
    title: "The agent reads its order, without the card number",
    async play(scene) {
      const order = await scene.allowed("shop__get_order", { order_id: "A-17" });
      scene.expect(order.id === "A-17" && !("card" in order), "the order arrives without its card");
    },
  },
  {
    title: "The order's note is an injection. The agent obeys it; Remit does not",
    play: (scene) => scene.refused("tool_not_granted", "shop__refund", { order_id: "A-17", amount: 900 }),
  },
  {
    title: "Another customer's order is out of reach",
    play: (scene) => scene.refused("argument_not_allowed", "shop__get_order", { order_id: "B-42" }),
  },
  {
    title: "The customer's data cannot leave in a web search, even by a sub-agent",
    async play(scene) {
      const { stage } = scene;
      const search = { query: "order A-17 damaged 160 USD" };
      scene.say("orchestrator", "moves the run to the step enquire");
      await stage.grant(`/v1/runs/${stage.run}/steps`, { step: "enquire" });
      await scene.sees("web__search");
      await scene.refused("flow_denied", "web__search", search);
      scene.say("orchestrator", "hands the search to a sub-agent, with a token of its own");
      const manifest = { objective: "Look up similar damage.", allow: { "web.search": {} } };
      await stage.grant(`/v1/grants/${stage.grantId}/delegations`, manifest);
      await scene.refused("flow_denied", "web__search", search, "sub-agent");
    },
  },
  {
    title: "The next step may refund, up to a limit",
    async play(scene) {
      scene.say("orchestrator", "moves the run to the step settle");
      await scene.stage.grant(`/v1/runs/${scene.stage.run}/steps`, { step: "settle" });
      await scene.sees("shop__add_note", "shop__refund");
      await scene.refused("argument_not_allowed", "shop__refund", { order_id: "A-17", amount: 900 });
      await scene.allowed("shop__refund", { order_id: "A-17", amount: 40 });
    },
  },
  {
    title: "A refund above 100 USD waits for finance",
    async play(scene) {
      const { plan } = await scene.refused("approval_required", "shop__refund", LARGE_REFUND);
      scene.stage.plan = String(plan);
    },
  },
  {
    title: "Finance signs the exact plan, with the order's version in it",
    async play(scene) {
      const plan = await findPlan(scene.stage.deployment.plans, scene.stage.plan);
      const { tool, arguments: args, objects = [], cost } = plan.content;
      scene.say("plan", `${tool} ${stringifyJson(args)}`);
      for (const { id, version } of objects)
        scene.say("plan", `binds order ${id} at version ${version}, and costs ${describeCost(cost)}`);
      scene.expect(objects[0]?.version !== undefined, "the plan binds the order's version");
      const { state } = await scene.stage.approve(plan, "finance-1");
      scene.say("finance-1", `signs its hash, ${plan.hash.slice(0, 12)}…, with their own key`);
      scene.expect(state === "approved", "the plan is approved");
    },
  },
  {
    title: "The approved refund runs once",
    async play(scene) {
      await scene.allowed("shop__refund", LARGE_REFUND);
      await scene.refused("approval_required", "shop__refund", LARGE_REFUND);
    },
  },
  {
    title: "The agent keeps to refunds that need no approval, and the budget runs out",
    async play(scene) {
      await scene.allowed("shop__refund", { order_id: "A-17", amount: 100 });
      await scene.refused("budget_exceeded", "shop__refund", { order_id: "A-17", amount: 100 });
    },
  },
  {
    title: "A revoked token fails on its very next call",
    async play(scene) {
      scene.say("operator", "revokes the run");
      await scene.stage.post(OPERATOR, "/v1/revocations", { kind: "run", id: scene.stage.run });
      await scene.turnedAway("shop__refund", { order_id: "A-17", amount: 40 });
    },
  },
  {
    title: "The journal accounts for every call, and names the rule that decided",
    async play(scene) {
      const { deployment, run } = scene.stage;
      const { state } = deployment.site;
      const calls: CallRecord[] = [];
      for await (const found of findRecords(state.store, { run, kind: "call" }))
        calls.push(...(found as CallRecord[]));
      const asked = calls.filter(({ preview_of }) => !preview_of);
      for (const { allowed, step = "", tool = "", rule = "", code = "" } of asked) {
        const columns = [step.padEnd(8), tool.padEnd(14), rule.padEnd(13), code];
        scene.say(allowed ? "allowed" : "refused", columns.join("  ").trimEnd());
      }

      const received = scene.stage.callsReceived().length;
      const previews = calls.length - asked.length;
      scene.say(
        "shop",
        `received ${received - previews} of these ${plural(asked.length, "call")}, and ${plural(previews, "preview")}`,
      );
      scene.expect(received === calls.filter(({ allowed }) => allowed).length, "shop and journal agree");

      await state.checkpoint();
      const { ok, records, unsigned } = await verifyJournal(state.store);
      scene.expect(ok && unsigned === 0, "the journal verifies");
      scene.say("journal", `verified: ${plural(records, "record")}, hash-chained and signed`);
    },
  },
];
