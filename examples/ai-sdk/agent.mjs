// A refund with the Vercel AI SDK. The model is scripted, so it needs no key: put any provider's in its place.
import { fileURLToPath } from "node:url";
import { open } from "agent-remit";
import { remitTools } from "agent-remit/ai";
import { generateText, stepCountIs } from "ai";
import { scriptedModel } from "./scripted-model.mjs";

const model = scriptedModel([
  ["shop__get_order", { order_id: "A-17" }],
  ["shop__get_order", { order_id: "B-42" }],
  ["shop__refund", { order_id: "A-17", amount: 160 }],
  ["remit__request_capability", { step: "settle", reason: "The order arrived damaged." }],
  ["shop__refund", { order_id: "A-17", amount: 160 }],
]);

process.env.SHOP_KEY ??= "the-shop-takes-any-key";
const remit = await open(fileURLToPath(new URL("remit.yaml", import.meta.url)), { agent: "refunds" });
const run = await remit.start({ user: "support-1", inputs: { order: "A-17" } });
try {
  await generateText({
    model,
    prompt: "Order A-17 arrived damaged. Put it right.",
    stopWhen: stepCountIs(10),
    ...(await remitTools(run, {
      onRequest: ({ step }) => step === "settle",
      onApproval({ plan, hash, tool, cost }) {
        // A real application shows the plan to its user here.
        console.log(`Confirming ${tool} for ${cost["spend.USD"]} USD`);
        return run.confirm(plan, hash);
      },
    })),
    onStepFinish({ toolResults }) {
      for (const { toolName, output } of toolResults) console.log(`${toolName}: ${output.content[0].text}`);
    },
  });
} finally {
  await run.end();
  await remit.close();
}
