import { generateText, jsonSchema, stepCountIs, streamText, ToolLoopAgent, tool } from "ai";
import { beforeAll, expect, test } from "vitest";
import { scriptedModel } from "../../examples/ai-sdk/scripted-model.mjs";
import { remitTools } from "../../src/sdk/adapters/ai.ts";
import type { Remit } from "../../src/sdk/index.ts";
import type { Remit as Server } from "../support/index.ts";
import { PHOTO, received, refusalsOf, serveShop } from "./shop.ts";

const REQUEST = "remit__request_capability";
let server: Server;
let remit: Remit;

beforeAll(async () => {
  const served = await serveShop();
  server = served.server;
  remit = await served.connect();
});

const LOOPS = {
  generateText: (settings) => generateText({ ...settings, prompt: "Go" }),
  streamText: (settings) => streamText({ ...settings, prompt: "Go" }).consumeStream(),
  ToolLoopAgent: (settings) => new ToolLoopAgent(settings).generate({ prompt: "Go" }),
};

/** What the model was offered at each turn, and the results that it read. */
async function play(holder, calls, options?, loop = "generateText") {
  const model = scriptedModel(calls);
  await LOOPS[loop]({ model, stopWhen: stepCountIs(20), ...(await remitTools(holder, options)) });
  const turns = [...model.doGenerateCalls, ...model.doStreamCalls];
  return {
    offered: turns.map(({ tools }) => tools.map(({ name }) => name).sort()),
    read: turns.at(-1).prompt.flatMap(({ role, content }) => (role === "tool" ? content[0].output : [])),
  };
}

const start = () => remit.start({ user: "ann" });
const settling = async () => (await start()).enter("settle");
const refused = (words) => ({ type: "error-text", value: expect.stringMatching(words) });

test.each(Object.keys(LOOPS))(
  "%s follows the run's step, and each refusal is read and recorded",
  async (loop) => {
    const run = await start();
    const calls = [
      ["shop__get", { id: "B" }],
      ["shop__note", { text: "early" }],
      ["constructor", {}],
      [REQUEST, { step: "settle", reason: "To note it." }],
      ["shop__note", { text: "in time" }],
      ["shop__get", { id: "A" }],
    ];
    const { offered, read } = await play(run, calls, { onRequest: () => true }, loop);

    const research = [REQUEST, "shop__broken", "shop__get", "shop__photo", "shop__total"];
    expect(offered).toEqual([
      ...Array(4).fill(research),
      ...Array(3).fill(["shop__close", "shop__note", "shop__refund"]),
    ]);
    expect(read).toEqual([
      refused('id must be "A"'),
      refused("^Refused"),
      refused("^Refused"),
      { type: "text", value: expect.stringContaining("settle") },
      { type: "text", value: '{"text":"in time"}' },
      refused("^Refused"),
    ]);
    expect(received()).toEqual(["note in time"]);
    expect(await refusalsOf(server, run)).toEqual([
      "argument_not_allowed",
      ...Array(3).fill("tool_not_granted"),
    ]);
  },
);

test("images, long numbers and a server's errors reach the model", async () => {
  const { read } = await play(await start(), [
    ["shop__photo", {}],
    ["shop__total", {}],
    ["shop__broken", {}],
  ]);
  expect(read).toEqual([
    { type: "content", value: [{ type: "image-data", data: PHOTO.data, mediaType: PHOTO.mimeType }] },
    { type: "text", value: '{"cents":12345678901234567891}' },
    refused("The shelf is stuck"),
  ]);
});

test("a held call runs once if confirmed, and not if declined or left undecided", async () => {
  const run = await settling();
  const onApproval = ({ plan, hash, arguments: { amount } }) =>
    amount === 1 ? run.confirm(plan, hash) : amount === 2 && run.decline(plan, "Too generous.");
  const { read } = await play(
    run,
    [1, 2, 3].map((amount) => ["shop__refund", { amount }]),
    { onApproval },
  );
  expect(read).toEqual([{ type: "text", value: '{"amount":1}' }, refused("Too generous"), refused("pln_")]);
  expect(received()).toEqual(["refund 1"]);
});

test("without onApproval, the orchestrator finds the plan in the tool's output", async () => {
  const run = await settling();
  const model = scriptedModel([["shop__refund", { amount: 1 }]]);
  const { toolResults } = await generateText({ model, prompt: "Go", ...(await remitTools(run)) });
  expect(await run.plan(toolResults[0].output.refusal.plan)).toMatchObject({ state: "pending" });
  expect(received()).toEqual([]);
});

test("a sub-agent gets its own tools, beside the caller's", async () => {
  const child = await (await start()).delegate({ objective: "Look", allow: { "shop.get": {} } });
  const clock = tool({ inputSchema: jsonSchema({ type: "object" }), execute: () => "noon" });
  const calls = [
    ["clock", {}],
    ["shop__photo", {}],
    ["shop__get", { id: "A" }],
  ];
  const { offered, read } = await play(child, calls, { tools: { clock } });
  expect(offered).toEqual(Array(4).fill(["clock", "shop__get"]));
  expect(read[0].value).toBe("noon");
  expect(received()).toEqual(["get A"]);
  await expect(remitTools(child, { tools: { shop__get: clock } })).rejects.toThrow("Rename your own");
  await expect(remitTools(child, { onRequest: () => true })).rejects.toThrow("need a run");
});
