// A refund with LangGraph. The model is scripted, so it needs no key: put any chat model in its place.
import { fileURLToPath } from "node:url";
import { AIMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import {
  Annotation,
  Command,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { toolsCondition } from "@langchain/langgraph/prebuilt";
import { open } from "agent-remit";
import { remitNode } from "agent-remit/langgraph";

const model = fakeModel()
  .respondWithTools([
    { name: "shop__add_note", args: { order_id: "A-17", text: "Arrived damaged." } },
    { name: "shop__refund", args: { order_id: "B-42", amount: 90 } },
    { name: "shop__refund", args: { order_id: "A-17", amount: 160 } },
  ])
  .respond(new AIMessage("Refunded."));

process.env.SHOP_KEY ??= "the-shop-takes-any-key";
const remit = await open(fileURLToPath(new URL("remit.yaml", import.meta.url)), { agent: "refunds" });

const research = remitNode(remit, async (_state, step) => {
  const { content } = await step.call("shop.get_order", { order_id: "A-17" });
  return { messages: [{ role: "user", content: `Put this order right: ${content[0].text}` }] };
});
const settle = remitNode(remit, async ({ messages }, step) => ({
  messages: [await model.bindTools(await step.tools()).invoke(messages)],
}));
// The model's calls have a node of their own, so that a replay finds the same ones.
const tools = remitNode(
  remit,
  async ({ messages }, step) => ({ messages: await step.answer(messages.at(-1)) }),
  { step: "settle" },
);

const graph = new StateGraph(Annotation.Root({ ...MessagesAnnotation.spec, run: Annotation() }))
  .addNode({ research, settle, tools })
  .addEdge(START, "research")
  .addEdge("research", "settle")
  .addConditionalEdges("settle", toolsCondition)
  .addEdge("tools", "settle")
  .compile({ checkpointer: new MemorySaver() });

const run = await remit.start({ user: "support-1", inputs: { order: "A-17" } });
try {
  const thread = { configurable: { thread_id: run.id } };
  let state = await graph.invoke({ run: run.id }, thread);
  while (state.__interrupt__) {
    // A real application shows the plan to its user here.
    const { plan, hash, tool, cost } = state.__interrupt__[0].value.plan;
    console.log(`Confirming ${tool} for ${cost["spend.USD"]} USD`);
    state = await graph.invoke(new Command({ resume: { confirm: plan, hash } }), thread);
  }
  for (const { type, name, text } of state.messages) if (type === "tool") console.log(`${name}: ${text}`);
} finally {
  await run.end();
  await remit.close();
}
