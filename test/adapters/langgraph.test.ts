import { AIMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import {
  Annotation,
  Command,
  END,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { toolsCondition } from "@langchain/langgraph/prebuilt";
import { beforeAll, expect, test } from "vitest";
import { remitNode } from "../../src/sdk/adapters/langgraph.ts";
import { ExactNumber, type Remit } from "../../src/sdk/index.ts";
import { addApprovers, approve } from "../support/index.ts";
import { PHOTO, received, refusalsOf, serveShop } from "./shop.ts";

let served: Awaited<ReturnType<typeof serveShop>>;
let remit: Remit;

beforeAll(async () => {
  served = await serveShop();
  remit = await served.connect();
});

const State = Annotation.Root({ ...MessagesAnnotation.spec, run: Annotation<string> });
const settleOnly = (node, options?) =>
  new StateGraph(State).addNode("settle", node, options).addEdge(START, "settle");
const askedIn = (state) => state.__interrupt__?.[0].value;
const yesTo = ({ plan: { plan, hash } }) => ({ confirm: plan, hash });

async function begin(builder) {
  const run = await remit.start({ user: "ann" });
  const checkpointer = new MemorySaver();
  const invoke = (input, graph = builder) =>
    graph.compile({ checkpointer }).invoke(input, { configurable: { thread_id: run.id } });
  return {
    run,
    checkpointer,
    invoke,
    start: () => invoke({ run: run.id }),
    resume: (resume, graph?) => invoke(new Command({ resume }), graph),
  };
}

test("a model in a loop gets its step's tools, and each refusal is read and recorded", async () => {
  const model = fakeModel()
    .respondWithTools([
      { name: "shop__get", args: { id: "B" } },
      { name: "shop__note", args: { text: "early" } },
      { name: "shop__photo", args: {} },
    ])
    .respond(new AIMessage("Done."));
  const offered = new Set();
  const research = remitNode(remit, async ({ messages }, step) => {
    const tools = await step.tools();
    for (const tool of tools) offered.add(tool.function.name);
    return { messages: [await model.bindTools(tools).invoke(messages)] };
  });
  const tools = remitNode(
    remit,
    async ({ messages }, step) => ({ messages: await step.answer(messages.at(-1)) }),
    { step: "research" },
  );
  const { run, start } = await begin(
    new StateGraph(State)
      .addNode({ research, tools })
      .addEdge(START, "research")
      .addConditionalEdges("research", toolsCondition)
      .addEdge("tools", "research"),
  );
  await start();

  expect([...offered].sort()).toEqual(["shop__broken", "shop__get", "shop__photo", "shop__total"]);
  expect(model.calls[1].messages.slice(1)).toMatchObject([
    { status: "error", content: expect.stringContaining('id must be "A"') },
    { status: "error", artifact: { refusal: { code: "tool_not_granted" } } },
    { status: "success", content: [PHOTO] },
  ]);
  expect(received()).toEqual(["photo"]);
  expect(await refusalsOf(served.server, run)).toEqual(["argument_not_allowed", "tool_not_granted"]);
});

test("approval interrupts, and a replay on another connection repeats nothing", async () => {
  const graphOn = (connection) =>
    settleOnly(
      remitNode(
        connection,
        async (_state, step) => {
          await step.call("shop.note", { text: "twice" });
          await step.call("shop.note", { text: "twice" });
          await step.call("shop.refund", { amount: 1 });
          await step.call("shop.refund", { amount: 2 });
        },
        { enter: () => ({ inputs: { order: "A" } }) },
      ),
    );
  const { run, start, resume, checkpointer } = await begin(graphOn(remit));
  const first = askedIn(await start());
  expect(first).toMatchObject({ type: "remit_approval", plan: { arguments: { amount: 1 } } });
  expect(received()).toEqual(["note twice", "note twice"]);

  const second = askedIn(await resume(yesTo(first), graphOn(await served.connect())));
  expect(second.plan.arguments).toEqual({ amount: 2 });
  expect(askedIn(await resume(yesTo(second)))).toBeUndefined();
  expect(received()).toEqual(["note twice", "note twice", "refund 1", "refund 2"]);
  expect(await run.state()).toMatchObject({ step: "settle", inputs: { order: "A" } });

  const saved = JSON.stringify(await collect(checkpointer.list({})));
  expect(saved).toContain(run.id);
  expect(saved).not.toContain((await run.token()).slice(0, 20));
});

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

test("an answer that Remit does not take asks again, and a no reaches the node", async () => {
  const amount = new ExactNumber("12345678901234567891");
  const { start, resume } = await begin(
    settleOnly(remitNode(remit, (_state, step) => step.call("shop.refund", { amount }))),
  );
  const { plan } = askedIn(await start());
  expect(plan.arguments).toEqual({ amount: amount.text });
  expect(askedIn(await resume(true)).plan.plan).toBe(plan.plan);
  expect(askedIn(await resume({ confirm: plan.plan, hash: "other" })).problem).toContain("hash");
  await expect(resume({ decline: plan.plan, reason: "Too generous." })).rejects.toMatchObject({
    code: "approval_rejected",
    message: expect.stringContaining("Too generous."),
  });
  expect(received()).toEqual([]);
});

test("resuming never stands in for a signature", async () => {
  const { start, resume } = await begin(
    settleOnly(remitNode(remit, async (_state, step) => void (await step.call("shop.close")))),
  );
  const asked = askedIn(await start());
  expect(askedIn(await resume(yesTo(asked))).problem).toContain("does not count");
  expect(received()).toEqual([]);

  await addApprovers(served.server, "ann");
  await approve(served.server, asked.plan.plan, "ann");
  expect(askedIn(await resume(true))).toBeUndefined();
  expect(received()).toEqual(["close"]);
});

test("parallel calls that change order on replay are each asked once and sent once", async () => {
  const amounts = [1, 2, 3];
  const node = remitNode(remit, async (_state, step) => {
    await Promise.all(amounts.reverse().map((amount) => step.call("shop.refund", { amount })));
  });
  const { start, resume } = await begin(settleOnly(node));
  let asked = askedIn(await start());
  for (const _ of [1, 2, 3]) asked = askedIn(await resume(yesTo(asked)));
  expect(asked).toBeUndefined();
  expect(received().sort()).toEqual(["refund 1", "refund 2", "refund 3"]);
});

test("a retry and a recovery repeat nothing, but a loop's next visit is a new call", async () => {
  let executions = 0;
  const node = remitNode(remit, async (_state, step) => {
    await step.call("shop.note", { text: "hello" });
    if (++executions <= 2) throw new Error("Crashed after the call.");
    return { messages: [new AIMessage("Noted.")] };
  });
  const { start, invoke } = await begin(
    settleOnly(node, {
      retryPolicy: { maxAttempts: 2, initialInterval: 1, jitter: false, logWarning: false },
    }).addConditionalEdges("settle", ({ messages }) => (messages.length < 2 ? "settle" : END)),
  );
  await expect(start()).rejects.toThrow("Crashed");
  await invoke(null);
  expect(executions).toBe(4);
  expect(received()).toEqual(["note hello", "note hello"]);
});

test("parallel nodes share a step, and cannot be in two", async () => {
  const note = (step) =>
    remitNode(remit, async (_state, held) => void (await held.call("shop.note", { text: "hello" })), {
      step,
    });
  const beside = (step) =>
    settleOnly(note("settle")).addNode("sibling", note(step)).addEdge(START, "sibling");
  await (await begin(beside("settle"))).start();
  expect(received()).toEqual(["note hello", "note hello"]);
  await expect((await begin(beside("research"))).start()).rejects.toThrow("one step at a time");
});

test("an edge that remit.yaml does not allow stops the graph", async () => {
  const research = remitNode(remit, (_state, step) => step.call("shop.get", { id: "A" }));
  const { start } = await begin(
    settleOnly(remitNode(remit, () => ({})))
      .addNode({ research })
      .addEdge("settle", "research"),
  );
  await expect(start()).rejects.toMatchObject({ code: "step_not_allowed" });
  expect(received().filter((call) => call.startsWith("get"))).toEqual([]);
});
