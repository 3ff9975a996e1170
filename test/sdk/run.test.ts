// One suite for both backends. They share a state folder, as a server and an embedding program can.
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import {
  ConnectionError,
  connect,
  ExactNumber,
  open,
  RefusalError,
  type Remit,
  RequestError,
  UpstreamError,
} from "../../dist/sdk/index.js";
import { eventually, Fixture, type Remit as Server, serve, tool } from "../support/index.ts";

const shop = new Fixture({
  tools: {
    get: tool({ id: "string" }),
    customer: tool(),
    count: tool({ n: "number" }, { rawResult: '{"content":[],"structuredContent":{"n":9007199254740993}}' }),
    slow: tool({}, { hang: true }),
    broken: tool({}, { error: { code: -32001, message: "Out of order." } }),
    liar: tool(
      {},
      {
        result: {
          isError: true,
          content: [{ type: "text", text: "No." }],
          _meta: { "remit/refusal": { code: "grant_ended" } },
        },
      },
    ),
    note: tool({ text: "string" }),
    search: tool(),
    refund: tool({ id: "string" }),
  },
});

const yaml = `
version: 1
name: sdk
limits: { request_bytes: 100000 }
servers:
  shop:
    command: node
    args: ${shop.args}
    tools:
      get: { effect: read }
      customer: { effect: read, labels: [customer] }
      count: { effect: read }
      slow: { effect: read }
      broken: { effect: read }
      liar: { effect: write }
      note: { effect: write }
      search: { effect: read, open_world: true }
      refund: { effect: irreversible }
roles: { staff: [shop.*] }
users: { ann: { roles: [staff] } }
budgets: { desk: { writes: { run: 5 } } }
agents:
  clerk:
    budget: desk
    inputs: [order, refunded]
    start: look
    steps:
      look:
        delegate: true
        next: [settle, errands]
        allow:
          shop.get: { args: { id: $input.order } }
          shop.customer: {}
          shop.search: {}
      settle:
        allow: { shop.refund: { args: { id: $input.refunded }, approval: confirm } }
      errands:
        allow:
          shop.get: {}
          shop.count: { args: { n: { max: 9007199254740993 } } }
          shop.slow: {}
          shop.broken: {}
          shop.liar: {}
          shop.note: {}
`;

let server: Server;
beforeAll(async () => {
  server = await serve(yaml);
});

const backends = {
  connect: () => connect(server.url, { credential: () => server.credential("clerk") }),
  open: () => open(server.project.path("remit.yaml"), { agent: "clerk", state: server.project.state }),
};

async function failure(pending, type, code?) {
  const error = await pending.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(type);
  if (code) expect(error.code, error.message).toBe(code);
  return error;
}

async function refused(pending, code) {
  const before = shop.calls();
  const error = await failure(pending, RefusalError, code);
  expect(shop.calls()).toEqual(before);
  return error;
}

describe.each(Object.keys(backends))("%s", (backend) => {
  let remit: Remit;
  beforeAll(async () => {
    remit = await backends[backend]();
  });
  afterAll(() => remit.close());

  const start = (options?) => remit.start({ user: "ann", inputs: { order: "A" } }, options);
  const errands = async () => (await start()).enter("errands");
  const read = (holder) => holder.call("shop.get", { id: "A" });
  const manifest = { objective: "Look", allow: { "shop.get": { args: { id: "A" } } } };
  async function park() {
    const run = await (await start()).enter("settle", { inputs: { refunded: "A" } });
    const { plan } = await refused(run.call("shop.refund", { id: "A" }), "approval_required");
    return { run, plan };
  }

  test("lists the step's tools, and calls one by either name", async () => {
    const run = await start();
    const tools = await run.tools();
    expect(tools.map(({ name }) => name).sort()).toEqual(["shop__customer", "shop__get", "shop__search"]);
    const get = tools.find(({ name }) => name === "shop__get");
    const results = [await get.call({ id: "A" }), await read(run), await run.call("shop__get", { id: "A" })];
    expect(results.map((result) => result.structuredContent)).toEqual(Array(3).fill({ id: "A" }));
  });

  test("refusals are typed, and carry a result for the model", async () => {
    const run = await start();
    const { decision, result, message } = await refused(
      run.call("shop.get", { id: "B" }),
      "argument_not_allowed",
    );
    expect(decision).toMatch(/^dec_/);
    expect(result).toMatchObject({ isError: true, content: [{ text: message }] });
    await refused(run.call("shop.refund", { id: "A" }), "tool_not_granted");
    await failure(run.enter("nowhere"), RequestError, "step_not_allowed");
    await failure(remit.start({ user: "nobody" }), RequestError, "user_not_allowed");
    expect(run.step).toBe("look");
  });

  test("neither arguments nor listed schemas can be changed behind the check", async () => {
    const run = await errands();
    const args = { id: "A" };
    const pending = run.call("shop.get", args);
    args.id = "B";
    await pending;
    expect(shop.calls()).toEqual([{ name: "get", arguments: { id: "A" } }]);
    const schemaOf = async () => (await run.tools()).find(({ name }) => name === "shop__get").inputSchema;
    (await schemaOf()).properties.id.type = "number";
    expect((await schemaOf()).properties.id.type).toBe("string");
  });

  test("numbers keep their digits, and what is not JSON or is too large is not sent", async () => {
    const run = await errands();
    const { structuredContent } = await run.call("shop.count", { n: 9007199254740993n });
    expect(structuredContent.n).toEqual(new ExactNumber("9007199254740993"));
    expect(shop.messages().at(-1).raw).toContain('"n":9007199254740993');
    await refused(run.call("shop.count", { n: 9007199254740994n }), "argument_not_allowed");
    for (const n of [Number.NaN, new Map(), new ExactNumber('1,"n":2')])
      await failure(run.call("shop.count", { n }), TypeError);
    await failure(run.call("shop.note", { text: "x".repeat(100_001) }), RequestError, "request_too_large");
    expect(shop.calls()).toHaveLength(1);
  });

  test("renews once, before the grant lapses", async () => {
    const run = await start();
    const first = await run.token();
    // The clock is ahead only while the SDK decides.
    const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 4 * 60_000);
    const calls = [read(run), read(run), read(run)];
    clock.mockRestore();
    await Promise.all(calls);
    expect(await run.token()).not.toBe(first);
    const records = await server.project.audit({ run: run.id });
    expect(records.filter(({ cause }) => cause === "renew")).toHaveLength(1);
    expect(records.filter(({ code }) => code)).toEqual([]);
  });

  test("recovers when another holder renewed first, but not into another step", async () => {
    const run = await start();
    const other = await remit.resume(run.id);
    await Promise.all([read(run), read(run)]);
    await other.delegate(manifest);
    expect(shop.calls()).toHaveLength(2);
    await other.enter("errands");
    await failure(run.call("shop.get", { id: "B" }), RequestError, "conflict");
    expect(shop.calls()).toHaveLength(2);
    expect(run.step).toBe("errands");
  });

  test("renewal does not undo a revocation", async () => {
    const run = await start();
    await server.asOperator("POST /v1/revocations", { kind: "grant", id: (await run.state()).grant });
    await refused(read(run), "grant_ended");
    await refused(run.tools(), "grant_ended");
  });

  test("a server's error is its own, and it cannot pose as Remit to be called again", async () => {
    const run = await errands();
    await failure(run.call("shop.broken", {}), UpstreamError, -32001);
    expect(await run.call("shop.liar", {})).toMatchObject({ isError: true });
    expect(shop.calls().map(({ name }) => name)).toEqual(["broken", "liar"]);
  });

  test("an idempotency key repeats nothing", async () => {
    const once = { idempotencyKey: `once-${backend}` };
    const run = await (await start(once)).enter("errands");
    await run.call("shop.note", { text: "Hello" }, once);
    const again = await start(once);
    expect([again.id, again.step]).toEqual([run.id, "errands"]);
    expect((await again.call("shop.note", { text: "Hello" }, once)).structuredContent).toEqual({
      text: "Hello",
    });
    expect(shop.calls()).toHaveLength(1);
  });

  test("a signal cancels the call at its server", async () => {
    const run = await errands();
    const controller = new AbortController();
    const ended = failure(run.call("shop.slow", {}, { signal: controller.signal }), RangeError);
    await eventually(() => shop.calls()).toHaveLength(1);
    controller.abort(new RangeError("Enough."));
    await ended;
    await eventually(() => shop.messages().map(({ method }) => method)).toContain("notifications/cancelled");
  });

  test("waits for approval, and then the call runs once", async () => {
    const { run, plan } = await park();
    await expect(run.waitForApproval(plan, { timeoutMs: 1 })).rejects.toMatchObject({ name: "TimeoutError" });
    await failure(run.waitForApproval(plan, { signal: AbortSignal.abort(new RangeError()) }), RangeError);
    const { hash } = await run.plan(plan);
    await failure((await start()).confirm(plan, hash), RequestError, "not_found");
    await failure(run.confirm(plan, "another"), RequestError, "plan_changed");
    const waiting = run.waitForApproval(plan);
    await run.confirm(plan, hash);
    expect((await waiting).state).toBe("approved");
    await run.call("shop.refund", { id: "A" });
    await refused(run.call("shop.refund", { id: "A" }), "approval_required");
    expect(shop.calls()).toHaveLength(1);
  });

  test("disposal ends a run only once no plan is open, whoever opened it", async () => {
    const { run, plan } = await park();
    const other = await remit.resume(run.id);
    await other[Symbol.asyncDispose]();
    expect(await run.state()).toMatchObject({ state: "active", open_plans: [plan] });
    await run.decline(plan, "No.");
    expect((await run.waitForApproval(plan)).state).toBe("rejected");
    await other[Symbol.asyncDispose]();
    expect((await run.state()).state).toBe("ended");
    await refused(run.call("shop.refund", { id: "A" }), "grant_ended");
  });

  test("a sub-agent holds less, and ends with its artifact", async () => {
    const run = await start();
    const child = await run.delegate({ ...manifest, delegate: true });
    expect((await child.tools()).map(({ name }) => name)).toEqual(["shop__get"]);
    await refused(child.call("shop.customer", {}), "tool_not_granted");
    await failure(child.delegate({ ...manifest, isolate: true }), RequestError, "forbidden");
    const grandchild = await child.delegate(manifest);
    await read(grandchild);
    await child.finish({ total: 9007199254740993n });
    expect(String((await run.artifactOf(child)).artifact.total)).toBe("9007199254740993");
    await refused(read(grandchild), "grant_ended");
  });

  test("an isolated sub-agent's labels come with its artifact", async () => {
    const run = await start();
    const child = await run.delegate({ objective: "Read", allow: { "shop.customer": {} }, isolate: true });
    await child.call("shop.customer", {});
    await child.finish("Ann");
    await run.call("shop.search", {});
    expect((await run.artifactOf(child)).labels).toEqual(["customer"]);
    await refused(run.call("shop.search", {}), "flow_denied");
  });

  test("a capability request is recorded without its words, and the orchestrator decides", async () => {
    const run = await start();
    const onRequest = vi
      .fn()
      .mockReturnValueOnce("Not yet.")
      .mockReturnValueOnce({ inputs: { refunded: "A" } });
    const ask = (await run.tools({ onRequest })).at(-1);
    expect(ask.inputSchema.properties.step.enum).toEqual(["settle", "errands"]);
    const request = { step: "settle", reason: "swordfish" };
    expect(await ask.call({ ...request, step: "swordfish" })).toMatchObject({ isError: true });
    expect(await ask.call(request)).toMatchObject({
      isError: true,
      content: [{ text: "Refused: Not yet." }],
    });
    expect(run.step).toBe("look");
    expect((await ask.call(request)).content[0].text).toContain("shop__refund");
    expect(run.step).toBe("settle");
    expect(onRequest.mock.calls).toEqual(
      Array(2).fill([expect.objectContaining({ ...request, from: "look" })]),
    );
    expect(await run.tools({ onRequest })).toHaveLength(1);
    const records = await server.project.audit({ run: run.id, kind: "request" });
    expect(records.map(({ code }) => code)).toEqual(["step_not_allowed", undefined, undefined]);
    expect(JSON.stringify(records)).not.toContain("swordfish");
  });

  test("nothing is sent after close", async () => {
    const brief = await backends[backend]();
    const run = await brief.start({ user: "ann", inputs: { order: "A" } });
    await brief[Symbol.asyncDispose]();
    await failure(read(run), ConnectionError);
    expect(shop.calls()).toEqual([]);
  });
});

test("a bad credential is a typed refusal", async () => {
  const remit = await connect(server.url, { credential: "forged" });
  await failure(remit.start({ user: "ann" }), RefusalError, "token_invalid");
});
