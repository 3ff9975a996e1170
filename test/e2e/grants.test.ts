import { createLocalJWKSet, decodeJwt, jwtVerify } from "jose";
import { beforeAll, describe, expect, test } from "vitest";
import {
  eventually,
  expectAllowed,
  expectProblem,
  expectRefused,
  expectUnauthorized,
  type Remit,
} from "../support/index.ts";
import { helpdeskUpstreams, ORDER, SHOP_KEY, serveHelpdesk, startRefund } from "./helpdesk.ts";

const { shop, wiki } = helpdeskUpstreams();
let remit: Remit;

beforeAll(async () => {
  remit = await serveHelpdesk({ shop, wiki });
});

const api = (route, body, headers) => remit.asAgent("refunds", route, body, headers);
const askForRun = (body) => api("POST /v1/runs", { user: "ana", inputs: { order: "A-17" }, ...body });
const askForStep = ({ run }, step, body) => api(`POST /v1/runs/${run}/steps`, { step, ...body });
const getOrder = (grant) => remit.call(grant, "shop__get_order", ORDER);
const refund = (grant, amount) => remit.call(grant, "shop__refund", { ...ORDER, amount });
const listed = async (grant) => Object.keys(await remit.tools(grant)).sort();

describe("a grant", () => {
  test("holds what the user's roles, the step and the declared tools all allow", async () => {
    const support = await startRefund(remit);
    const tools = ["shop.get_order", "shop.get_profile", "shop.list_events", "wiki.broken", "wiki.search"];
    expect(support.step).toBe("research");
    expect(support.tools.toSorted()).toEqual(tools);
    expect(await listed(support)).toEqual(tools.map((name) => name.replace(".", "__")));

    const trainee = await startRefund(remit, { user: "tim" });
    expect(trainee.tools).toEqual(["shop.get_order"]);
    expect(await listed(trainee)).toEqual(["shop__get_order"]);
    await expectRefused(remit.call(trainee, "wiki__search", { query: "x" }), "tool_not_granted", wiki);
  });

  test("has a five-minute token that the published keys verify", async () => {
    const grant = await startRefund(remit);
    const jwks = (await remit.request("GET /.well-known/jwks.json")).body;
    const { payload } = await jwtVerify(grant.token, createLocalJWKSet(jwks));
    expect(payload).toMatchObject({
      sub: "ana",
      tenant: "acme",
      agent: "refunds",
      run: grant.run,
      step: "research",
      grant: grant.grant,
      budget: "helpdesk",
      policy: expect.any(String),
      jti: expect.any(String),
      aud: expect.anything(),
    });
    expect(Math.abs(payload.exp - payload.iat - 300)).toBeLessThanOrEqual(1);
    expect(Math.abs(Date.parse(grant.expires_at) / 1000 - payload.exp)).toBeLessThan(1);
    for (const detail of payload.authorization_details) expect(detail.type).toBeTypeOf("string");
    expect(JSON.stringify(payload.authorization_details)).toMatch(/get_order.*A-17/);
    expect(JSON.stringify(payload)).not.toContain(SHOP_KEY);
  });

  test("is due for renewal before its irreversible tools lapse, after two minutes", async () => {
    const settle = await remit.enterStep(await startRefund(remit), "settle");
    const { iat } = decodeJwt(settle.token);
    expect(Date.parse(settle.renew_at) / 1000 - iat).toBeLessThanOrEqual(121);
    expect(Date.parse(settle.expires_at) / 1000 - iat).toBeGreaterThanOrEqual(299);
  });

  test("loses a tool at that tool's own deadline, and keeps the others", async () => {
    const skim = await remit.enterStep(await remit.startRun("librarian", { user: "ana" }), "skim");
    expect(skim.tools).toContain("shop.get_order");
    await eventually(() => listed(skim)).toEqual(["wiki__search"]);
    await expectRefused(getOrder(skim), "tool_not_granted", shop);
    await expectAllowed(remit.call(skim, "wiki__search", { query: "x" }));
  });

  test("does not run an irreversible tool that needs approval", async () => {
    const settle = await remit.enterStep(await startRefund(remit), "settle");
    const closing = remit.call(settle, "shop__close_account", { user_id: "ana" });
    await expectRefused(closing, "approval_required", shop);
  });
});

describe("asking for less", () => {
  test("gets exactly that, with the step's other constraints, also after renewal", async () => {
    const allow = { "shop.refund": { args: { amount: { max: 50 } } } };
    const narrow = await remit.enterStep(await startRefund(remit), "settle", { allow });
    const grant = await remit.renew(narrow);
    expect([narrow.tools, grant.tools]).toEqual([["shop.refund"], ["shop.refund"]]);
    await expectRefused(refund(grant, 51), "argument_not_allowed", shop);
    const otherOrder = remit.call(grant, "shop__refund", { order_id: "B-2", amount: 5 });
    await expectRefused(otherOrder, "argument_not_allowed", shop);
    await expectRefused(getOrder(grant), "tool_not_granted", shop);
    await expectAllowed(refund(grant, 50));
  });

  test.each([
    ["another step's tool", { allow: { "shop.refund": {} } }],
    ["another object", { allow: { "shop.get_order": { args: { order_id: ["A-17", "B-2"] } } } }],
    ["more calls", { allow: { "shop.get_profile": { calls: 3 } } }],
    ["a tool beyond the user's roles", { user: "tim", allow: { "wiki.search": {} } }],
    ["a user who is not in the file", { user: "mallory" }],
    ["another tenant", { tenant: "globex" }],
  ])("asking for %s gets 403", async (_, body) => {
    await expectProblem(askForRun(body), 403);
  });
});

describe("steps", () => {
  test("follow the declared order, and a refused move leaves the current grant alive", async () => {
    const research = await startRefund(remit);
    await expectProblem(askForStep(research, "archive"), 403);
    await expectAllowed(getOrder(research));
    const archive = await remit.enterStep(await remit.enterStep(research, "settle"), "archive");
    expect(archive).toMatchObject({ run: research.run, step: "archive", tools: ["wiki.search"] });
    await expectProblem(askForStep(research, "research"), 403);
  });

  test("need their inputs, which are set once", async () => {
    const research = await startRefund(remit);
    const unset = await askForStep(research, "pay");
    expect(unset.status).toBeGreaterThanOrEqual(400);
    expect(unset.text).toContain("amount");

    const changed = await askForStep(research, "pay", { inputs: { amount: 20, order: "B-2" } });
    expect(changed.status).toBeGreaterThanOrEqual(400);
    expect(changed.text).toContain("order");

    const pay = await remit.enterStep(research, "pay", { inputs: { amount: 30 } });
    await expectRefused(refund(pay, 20), "argument_not_allowed", shop);
    await expectAllowed(refund(pay, 30));
  });

  test.each(["*", "$user.id", ".*"])("the input %s is data, not a pattern", async (order) => {
    const grant = await startRefund(remit, { inputs: { order } });
    const get = (order_id) => remit.call(grant, "shop__get_order", { order_id });
    await expectRefused(get("ana"), "argument_not_allowed", shop);
    await expectAllowed(get(order));
  });

  test("an input shaped like a constraint widens nothing", async () => {
    const reply = await askForRun({ inputs: { order: { pattern: ".*" } } });
    if (reply.status === 201) await expectRefused(getOrder(reply.body), "argument_not_allowed", shop);
    else expect(reply.status).toBe(400);
  });

  test("of several entered at once, only one has a live grant", async () => {
    const research = await startRefund(remit);
    const replies = await Promise.all(Array.from({ length: 8 }, () => askForStep(research, "settle")));
    const grants = replies.filter(({ status }) => status === 201).map(({ body }) => body);
    const calls = await Promise.all(grants.map(getOrder));
    expect(calls.filter(({ status }) => status === 200)).toHaveLength(1);
  });
});

describe("meters", () => {
  const profile = (grant, user_id = "ana") => remit.call(grant, "shop__get_profile", { user_id });

  test("`calls` is reset by neither renewal nor coming back to the step, and refusals use none", async () => {
    const first = await startRefund(remit);
    await expectRefused(profile(first, "ben"), "argument_not_allowed", shop);
    await expectAllowed(profile(first));

    const renewed = await remit.renew(first);
    await expectUnauthorized(profile(first), shop);
    await expectAllowed(profile(renewed));
    await expectRefused(profile(renewed), "budget_exceeded", shop);

    const back = await remit.enterStep(await remit.enterStep(renewed, "settle"), "research");
    await expectRefused(profile(back), "budget_exceeded", shop);
    await expectAllowed(profile(await startRefund(remit)));
  });

  test("fifty writes at once against a budget of five admit five", async () => {
    const settle = await remit.enterStep(await startRefund(remit), "settle");
    const note = () => remit.call(settle, "shop__add_note", { ...ORDER, text: "hello" });
    const replies = await Promise.all(Array.from({ length: 50 }, note));
    expect(replies.filter(({ refusal }) => refusal?.code === "budget_exceeded")).toHaveLength(45);
    expect(shop.calls()).toHaveLength(5);
  });
});

describe("runs", () => {
  test("an orchestrator that lost its tokens resumes from the run's id", async () => {
    const { run } = await remit.enterStep(await startRefund(remit), "settle");
    remit.forgetCredentials();
    expect((await api(`GET /v1/runs/${run}`)).body).toMatchObject({ run, step: "settle", user: "ana" });
    await expectAllowed(refund(await remit.renew({ agent: "refunds", run }), 10));
  });

  test("ending a run ends its grant for good", async () => {
    const grant = await startRefund(remit);
    await expectAllowed(getOrder(grant));
    expect((await api(`DELETE /v1/runs/${grant.run}`)).status).toBe(204);
    await expectUnauthorized(getOrder(grant), shop);
    expect((await api(`POST /v1/runs/${grant.run}/renew`)).status).toBeGreaterThanOrEqual(400);
    expect((await askForStep(grant, "settle")).status).toBeGreaterThanOrEqual(400);
  });

  test("one agent's credential cannot see, move, renew or end another agent's run", async () => {
    const grant = await startRefund(remit);
    const path = `/v1/runs/${grant.run}`;
    await expectProblem(remit.asAgent("librarian", `GET ${path}`), 404);
    await expectProblem(remit.asAgent("librarian", `POST ${path}/steps`, { step: "settle" }), 404);
    await expectProblem(remit.asAgent("librarian", `POST ${path}/renew`), 404);
    await expectProblem(remit.asAgent("librarian", `DELETE ${path}`), 404);
    await expectAllowed(getOrder(grant));
  });

  test("a repeated Idempotency-Key returns the first run, and is refused with another body", async () => {
    const start = (order) =>
      api("POST /v1/runs", { user: "ana", inputs: { order } }, { "idempotency-key": "start-1" });
    const [first, again] = [await start("A-17"), await start("A-17")];
    expect(again.status).toBe(201);
    expect(again.body).toMatchObject({ run: first.body.run, grant: first.body.grant });
    await expectAllowed(getOrder(again.body));
    expect([409, 422]).toContain((await start("B-2")).status);
  });

  test.each([
    ["broken JSON", '{"user":', /JSON/i],
    ["no user", {}, /user/],
    ["an unknown key", { user: "ana", inputs: { order: "A-17" }, alow: {} }, /alow/],
    ["an undeclared input", { user: "ana", inputs: { order: "A-17", colour: "red" } }, /colour/],
  ])("a body with %s gets 400, naming the cause", async (_, body, cause) => {
    expect(JSON.stringify(await expectProblem(api("POST /v1/runs", body), 400))).toMatch(cause);
  });

  test("the API needs a credential; the health check does not", async () => {
    await expectProblem(remit.request("POST /v1/runs", { body: { user: "ana" } }), 401);
    expect((await remit.request("GET /healthz")).status).toBe(200);
  });
});
