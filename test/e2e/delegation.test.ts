import fc from "fast-check";
import { decodeJwt } from "jose";
import { describe, expect, test } from "vitest";
import {
  askToDelegate,
  delegate,
  expectAllowed,
  expectParked,
  expectProblem,
  expectRefused,
  expectUnauthorized,
  Fixture,
  readArtifact,
  returnArtifact,
  serve,
  tool,
} from "../support/index.ts";

const upstream = new Fixture({
  tools: {
    get: tool({ id: "string", "view?": "string" }),
    count: tool(),
    pay: tool({ id: "string", amount: "number", "memo?": "string", "urgent?": "boolean" }),
    close: tool(),
    hidden: tool(),
  },
});
const remit = await serve(`
version: 1
name: delegation
limits: { sub_agents: 12 }
servers:
  shop:
    command: node
    args: ${upstream.args}
    prefix: false
    tools:
      get: { effect: read }
      count: { effect: read }
      pay: { effect: write, spend: { arg: amount, currency: USD } }
      close: { effect: irreversible }
      hidden: { effect: read }
roles: { staff: [shop.*] }
users: { ann: { roles: [staff] } }
budgets: { till: { spend: { USD: { run: 1000 } }, writes: { run: 100 } } }
agents:
  stranger: { steps: { idle: {} } }
  lead:
    budget: till
    inputs: { orders: [string], account: string }
    start: work
    steps:
      work:
        delegate: true
        next: [alone]
        allow:
          shop.get: { args: { id: $input.orders }, fields: [id, view] }
          shop.count: { calls: 4 }
          shop.pay: { args: { id: $input.orders, amount: { min: 1, max: 400 } }, free: [memo] }
          shop.close: {}
      alone: { allow: { shop.get: { args: { id: $input.account } } } }
`);
const start = () =>
  remit.startRun("lead", { user: "ann", inputs: { orders: ["a", "b"], account: "acct-7731" } });
const GET = { "shop.get": {} };
const child = (parent, manifest = {}) => delegate(remit, parent, { allow: GET, ...manifest });
const refusedChild = async (parent, manifest = {}, status = 403) =>
  (await expectProblem(askToDelegate(remit, parent, { allow: GET, ...manifest }), status)).code;
const works = (grant) => expectAllowed(remit.call(grant, "get", { id: "a" }));
const ended = (grant) => expectUnauthorized(remit.call(grant, "get", { id: "a" }), upstream);
const pay = (grant, amount) => remit.call(grant, "pay", { id: "a", amount });
const overBudget = (pending) => expectRefused(pending, "budget_exceeded", upstream);
const usd = (run) => ({ spend: { USD: { run } } });

async function chain(length, manifest = {}) {
  const grants = [await start()];
  while (grants.length <= length) grants.push(await child(grants.at(-1), { delegate: true, ...manifest }));
  return grants;
}

describe("a child is within its parent", () => {
  test("it gets what it asked for, and inherits what it left unsaid", async () => {
    const parent = await start();
    const grant = await child(parent, {
      allow: { "shop.pay": { args: { amount: { max: 5 } } }, "shop.close": {} },
    });
    expect(Object.keys(await remit.tools(grant)).sort()).toEqual(["close", "pay"]);
    expect(Date.parse(grant.expires_at)).toBeLessThanOrEqual(Date.parse(parent.expires_at));
    await expectAllowed(pay(grant, 5));
    await expectRefused(pay(grant, 6), "argument_not_allowed", upstream);
    await expectRefused(remit.call(grant, "pay", { id: "z", amount: 1 }), "argument_not_allowed", upstream);
    await expectRefused(remit.call(grant, "get", { id: "a" }), "tool_not_granted", upstream);
    await expectParked(remit.call(grant, "close"), upstream);
  });

  test.each([
    ["a tool", { allow: { "shop.hidden": {} } }],
    ["an object", { allow: { "shop.get": { args: { id: ["a", "z"] } } } }],
    ["a field", { allow: { "shop.get": { fields: ["card"] } } }],
    ["an amount", { allow: { "shop.pay": { args: { amount: { max: 401 } } } } }],
    ["an argument", { allow: { "shop.pay": { args: { id: "a" }, free: ["urgent"] } } }],
    ["calls", { allow: { "shop.count": { calls: 5 } } }],
    ["approval", { allow: { "shop.close": { approval: "none" } } }],
    ["time", { ttl: "1h" }],
    ["money", { budget: usd(1001) }],
    ["a currency", { budget: { spend: { EUR: { run: 1 } } } }],
    ["a destination", { budget: { destinations: { "example.org": { run: 1 } } } }],
  ])("or is refused: %s", async (_, manifest) => {
    expect(await refusedChild(await start(), manifest)).toBe("scope_not_allowed");
  });

  test("a manifest cannot read out an input that the step does not use", async () => {
    const parent = await start();
    await works(await child(parent, { allow: { "shop.get": { args: { id: "$input.orders" } } } }));
    const allow = { "shop.get": { args: { view: "$input.account" } } };
    const { status, text } = await askToDelegate(remit, parent, { allow });
    expect(status, text).toBe(400);
    expect(text).not.toContain("acct-7731");
  });

  test("no chain of delegations admits a call that the root would refuse", async () => {
    const some = (members) => fc.record(members, { requiredKeys: [] });
    const ids = fc.oneof(
      fc.constantFrom("a", "b", "z", "$input.orders", { pattern: "[a-z]" }, { equals: "a", optional: true }),
      fc.subarray(["a", "b"], { minLength: 1 }),
    );
    const amounts = fc.oneof(
      fc.constantFrom(1, 9, 401),
      some({ min: fc.constantFrom(0, 1, 5), max: fc.constantFrom(9, 400, 401) }),
    );
    const allows = some({
      "shop.get": some({ args: some({ id: ids, view: fc.constant("full") }) }),
      "shop.pay": some({ args: some({ id: ids, amount: amounts }), free: fc.subarray(["memo", "urgent"]) }),
      "shop.*": fc.constant({}),
    });
    const probes = [
      ["hidden", {}],
      ...["a", "b", "z"].flatMap((id) => [
        ["get", { id }],
        ["pay", { id, amount: 9 }],
      ]),
      ...[{ amount: 0 }, { amount: 1 }, { amount: 401 }, { memo: "m" }, { urgent: true }].map((args) => [
        "pay",
        { id: "a", amount: 9, ...args },
      ]),
    ] as [string, object][];
    const admitted = async (grant) => {
      const replies = await Promise.all(probes.map(([name, args]) => remit.call(grant, name, args)));
      return probes.filter((_, index) => !replies[index].result.isError);
    };
    const seen = { refusedLinks: 0, deepCalls: 0 };
    await fc.assert(
      fc.asyncProperty(fc.array(allows, { minLength: 4, maxLength: 8 }), async (manifests) => {
        let parent = await start();
        let parents = await admitted(parent);
        let depth = 0;
        for (const allow of manifests) {
          const { status, body, text } = await askToDelegate(remit, parent, { allow, delegate: true });
          expect([201, 400, 403], text).toContain(status);
          if (status !== 201) {
            seen.refusedLinks++;
            continue;
          }
          parent = { ...body, agent: "lead" };
          upstream.forgetMessages();
          const own = await admitted(parent);
          expect(parents).toEqual(expect.arrayContaining(own));
          expect(upstream.calls()).toHaveLength(own.length);
          parents = own;
          if (++depth > 1) seen.deepCalls += own.length;
        }
      }),
      { numRuns: 30 },
    );
    expect(seen.refusedLinks).toBeGreaterThan(0);
    expect(seen.deepCalls).toBeGreaterThan(0);
  });
});

describe("who may delegate", () => {
  test("only a step or a child that was told it may", async () => {
    const parent = await start();
    expect(await refusedChild(await child(parent))).toBe("delegation_not_allowed");
    expect(await refusedChild(await remit.enterStep(parent, "alone"))).toBe("delegation_not_allowed");
  });

  test("neither a child in its parent's name, nor another run or agent", async () => {
    const [parent, below] = await chain(1);
    await refusedChild({ ...parent, token: below.token });
    await refusedChild({ ...parent, token: (await start()).token });
    await refusedChild({ ...parent, token: await remit.credential("stranger") }, {}, 404);
  });

  test("down to the depth limit", async () => {
    const deepest = (await chain(8)).at(-1);
    await works(deepest);
    expect((await expectProblem(askToDelegate(remit, deepest, { allow: GET }), 403)).detail).toContain(
      "limits.delegation_depth",
    );
  });

  test("up to the limit on live sub-agents, also in a race", async () => {
    const parent = await start();
    const replies = await Promise.all(
      Array.from({ length: 15 }, () => askToDelegate(remit, parent, { allow: GET })),
    );
    const issued = replies.filter(({ status }) => status === 201);
    expect(issued).toHaveLength(12);
    await returnArtifact(remit, issued[0].body, null);
    await child(parent);
  });

  test("a repeated request gets the same child", async () => {
    const parent = await start();
    const ask = () => delegate(remit, parent, { allow: GET }, { "idempotency-key": "k" });
    const [first, again] = await Promise.all([ask(), ask()]);
    expect(again.grant).toBe(first.grant);
  });
});

describe("meters", () => {
  const PAY = { "shop.pay": {} };

  test("a child spends from its own budget and from every ancestor's", async () => {
    const root = await start();
    const middle = await child(root, { allow: PAY, budget: usd(300), delegate: true });
    expect(await refusedChild(middle, { allow: PAY, budget: usd(301) })).toBe("scope_not_allowed");
    const capped = await child(middle, { allow: PAY, budget: usd(200) });
    const sibling = await child(middle, { allow: PAY });
    await expectAllowed(pay(capped, 200));
    await overBudget(pay(capped, 1));
    await overBudget(pay(sibling, 101));
    await expectAllowed(pay(sibling, 100));
    await overBudget(pay(middle, 1));
    for (const amount of [400, 300]) await expectAllowed(pay(root, amount));
    await overBudget(pay(root, 1));
    await overBudget(pay(await child(root, { allow: PAY, budget: usd(50) }), 1));
  });

  test("racing siblings share the run's budget exactly", async () => {
    const root = await start();
    const siblings = await Promise.all([1, 2, 3, 4].map(() => child(root, { allow: PAY, budget: usd(900) })));
    await Promise.all(siblings.flatMap((grant) => [1, 2, 3, 4, 5].map(() => pay(grant, 100))));
    expect(upstream.calls()).toHaveLength(10);
  });

  test("`calls` counts for the step and for each link", async () => {
    const counting = (calls?) => ({ allow: { "shop.count": { calls } }, delegate: true });
    const count = (grant) => remit.call(grant, "count");
    const root = await start();
    const middle = await child(root, counting(2));
    const [left, right] = [await child(middle, counting()), await child(middle, counting(2))];
    for (const grant of [left, right]) await expectAllowed(count(grant));
    for (const grant of [left, right, middle]) await overBudget(count(grant));
    const other = await child(root, counting(3));
    for (const grant of [root, other]) await expectAllowed(count(grant));
    for (const grant of [root, other, await child(root, counting())]) await overBudget(count(grant));
  });
});

describe("the chain", () => {
  test("is in the token and the journal", async () => {
    const [root, middle, leaf] = await chain(2);
    expect(decodeJwt(root.token).act).toBeUndefined();
    expect(decodeJwt(leaf.token)).toMatchObject({
      sub: "ann",
      act: { sub: leaf.grant, act: { sub: middle.grant, act: { sub: "lead", grant: root.grant } } },
    });
    expect(await remit.project.audit({ grant: leaf.grant, kind: "grant" })).toMatchObject([
      { cause: "delegation", chain: [root.grant, middle.grant] },
    ]);
  });

  test("revoking a link ends all below it, and nothing above or beside it", async () => {
    const [root, upper, middle, leaf] = await chain(3);
    const sibling = await child(upper);
    await works(leaf);
    await remit.asOperator("POST /v1/revocations", { kind: "grant", id: middle.grant });
    for (const grant of [middle, leaf]) await ended(grant);
    await refusedChild(leaf, {}, 401);
    await expectProblem(askToDelegate(remit, leaf, { allow: GET, isolate: true }), 403);
    for (const grant of [root, upper, sibling]) await works(grant);
  });

  test.each([
    ["the step changes", (root) => remit.enterStep(root, "alone")],
    ["the run ends", (root) => remit.asAgent("lead", `DELETE /v1/runs/${root.run}`)],
    [
      "the renewed root is revoked",
      (root) => remit.asOperator("POST /v1/revocations", { kind: "grant", id: root.grant }),
    ],
  ])("outlives a renewal, and ends when %s", async (_, end) => {
    const [root, , leaf] = await chain(2);
    const renewed = await remit.renew(root);
    await works(leaf);
    await end(renewed);
    await ended(leaf);
  });

  test("ends when the step is entered again with less", async () => {
    const [root, below] = await chain(1);
    await remit.enterStep(root, "work", { allow: { "shop.count": {} } });
    await ended(below);
  });
});

describe("an artifact", () => {
  test("ends the child and all below it, and reaches only the parent", async () => {
    const root = await start();
    const middle = await child(root, { objective: "Find it.", done_when: "It is found.", delegate: true });
    const [leaf, sibling] = [await child(middle), await child(root)];
    await expectProblem(readArtifact(remit, root, middle), 404);
    expect((await returnArtifact(remit, middle, { found: [1] })).status).toBe(201);
    for (const grant of [middle, leaf]) await ended(grant);
    await expectProblem(returnArtifact(remit, middle, "again"), 401);
    expect((await readArtifact(remit, await remit.renew(root), middle)).body).toEqual({
      grant: middle.grant,
      objective: "Find it.",
      done_when: "It is found.",
      labels: [],
      artifact: { found: [1] },
    });
    for (const other of [sibling, await start(), { token: await remit.credential("stranger") }])
      await expectProblem(readArtifact(remit, other, middle), 404);
  });

  test("holds no token, and comes from the child alone", async () => {
    const [root, below] = await chain(1);
    await expectProblem(returnArtifact(remit, below, { keep: below.token }), 400);
    await expectProblem(returnArtifact(remit, { ...below, token: root.token }, "forged"), 403);
    await expectProblem(returnArtifact(remit, root, "done"), 403);
    await works(below);
  });
});
