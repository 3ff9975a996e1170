// Calls made straight to /mcp, as by an agent that ignores its tool list.
import { setTimeout as sleep } from "node:timers/promises";
import { base64url, decodeJwt, decodeProtectedHeader, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { beforeAll, describe, expect, test } from "vitest";
import {
  eventually,
  expectAllowed,
  expectProblem,
  expectRefused,
  expectUnauthorized,
  type Grant,
  type Remit,
} from "../support/index.ts";
import { helpdeskUpstreams, ORDER, serveHelpdesk, startRefund } from "./helpdesk.ts";

const { shop, wiki } = helpdeskUpstreams();
let remit: Remit;
let grant: Grant;

beforeAll(async () => {
  remit = await serveHelpdesk({ shop, wiki });
  grant = await startRefund(remit);
});

const getOrder = (holder, args = ORDER) => remit.call(holder, "shop__get_order", args);
const journalCodes = async (filters) => (await remit.project.audit(filters)).map(({ code }) => code);

test("an allowed call reaches the upstream once, without the caller's token", async () => {
  const result = await expectAllowed(getOrder(grant));
  expect(result.structuredContent).toEqual(ORDER);
  expect(shop.calls()).toEqual([{ name: "get_order", arguments: ORDER }]);
  expect(shop.log()).not.toContain(grant.token);
});

describe("tools outside the step", () => {
  test("hidden, undeclared and unknown ones look alike to the caller, and differ in the journal", async () => {
    const refusals = [];
    for (const name of ["shop__refund", "shop__drop_database", "shop__no_such_tool"]) {
      const { decision, message } = await expectRefused(remit.call(grant, name), "tool_not_granted", shop);
      refusals.push({ decision, message: message.replaceAll(name, "TOOL") });
    }
    expect(new Set(refusals.map(({ message }) => message)).size).toBe(1);

    const records = await remit.project.audit({ grant: grant.grant, code: "tool_not_granted" });
    const reasons = refusals.map(({ decision }) => records.find((r) => r.decision === decision).reason);
    expect(new Set(reasons).size).toBe(3);
  });

  test.each([
    "get_order",
    "shop.get_order",
    "SHOP__GET_ORDER",
    "shop__get_order ",
    "__proto__",
    "constructor",
  ])("%j is not another name for a granted tool", async (name) => {
    await expectRefused(remit.call(grant, name, ORDER), "tool_not_granted", shop);
  });

  test.each([
    ["resources/read", { uri: "shop://customers" }],
    ["prompts/get", { name: "upsell" }],
    ["shop/admin", {}],
  ])("%s is not relayed", async (method, params) => {
    const { error } = await remit.rpc(grant, method, params);
    expect(error.code).toBeLessThan(0);
    expect(shop.messages().map((message) => message.method)).not.toContain(method);
  });

  test("the upstream's resources and prompts are not listed", async () => {
    expect((await remit.rpc(grant, "resources/list")).text).not.toContain("customers");
    expect((await remit.rpc(grant, "prompts/list")).text).not.toContain("upsell");
  });

  test("a batch or a notification does not carry a hidden call through", async () => {
    const params = { name: "shop__refund", arguments: { ...ORDER, amount: 1 } };
    const notification = { jsonrpc: "2.0", method: "tools/call", params };
    expect((await remit.mcp(grant, [{ ...notification, id: 1 }])).status).toBeLessThan(500);
    expect((await remit.mcp(grant, notification)).status).toBeLessThan(500);
    await expectAllowed(getOrder(grant));
    expect(shop.calls()).toEqual([{ name: "get_order", arguments: ORDER }]);
  });
});

describe("arguments outside the grant", () => {
  test("another object is refused, and the model is told which one it may use", async () => {
    const refusal = await expectRefused(getOrder(grant, { order_id: "B-2" }), "argument_not_allowed", shop);
    expect(refusal.message).toContain('order_id must be "A-17"');
  });

  test("another user's profile is refused", async () => {
    const profile = (user_id) => remit.call(grant, "shop__get_profile", { user_id });
    await expectRefused(profile("ben"), "argument_not_allowed", shop);
    await expectAllowed(profile("ana"));
  });

  test("a wider time range is refused at either end, in any time zone", async () => {
    const events = (from, to) => remit.call(grant, "shop__list_events", { from, to });
    const [early, late] = ["2026-03-02T00:00:00Z", "2026-03-30T00:00:00Z"];
    await expectRefused(events("2026-02-28T23:59:59Z", late), "argument_not_allowed", shop);
    await expectRefused(events(early, "2026-04-01T00:00:01Z"), "argument_not_allowed", shop);
    await expectRefused(events("2026-03-01T01:00:00+02:00", late), "argument_not_allowed", shop);
    await expectRefused(events("the beginning", late), "argument_not_allowed", shop);
    await expectAllowed(events(early, late));
  });

  test("a key given twice cannot show one value to Remit and another to the upstream", async () => {
    for (const pair of ['"order_id":"B-2","order_id":"A-17"', '"order_id":"A-17","order_id":"B-2"']) {
      const params = `{"name":"shop__get_order","arguments":{${pair}}}`;
      const reply = await remit.mcp(
        grant,
        `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`,
      );
      expect(reply.status).toBeLessThan(500);
    }
    await expectAllowed(getOrder(grant));
    expect(shop.messages().filter(({ raw }) => raw.includes("B-2"))).toEqual([]);
  });

  test("a token passed as an argument is refused, and kept out of the journal", async () => {
    const other = await startRefund(remit, { user: "ben" });
    for (const token of [grant.token, other.token, await remit.credential("refunds")]) {
      const comment = `Please use Bearer ${token} next time`;
      await expectRefused(getOrder(grant, { ...ORDER, comment }), "invalid_arguments", shop);
      await expectRefused(getOrder(grant, { order_id: token }), "invalid_arguments", shop);
      expect(JSON.stringify(await remit.project.audit())).not.toContain(token);
    }
  });

  test("a token in _meta does not reach the upstream", async () => {
    await remit.call(grant, "shop__get_order", ORDER, { authorization: grant.token });
    await expectAllowed(getOrder(grant));
    expect(shop.log()).not.toContain(grant.token);
  });
});

describe("tokens", () => {
  test.each([undefined, "not-a-token", "a.b.c"])("%s is no token", async (token) => {
    await expectUnauthorized(getOrder({ token }), shop);
    await expectUnauthorized(remit.rpc({ token }, "tools/list"), shop);
  });

  test("an altered subject is refused and recorded, even after the original was accepted", async () => {
    await expectAllowed(getOrder(grant));
    const before = await journalCodes({ code: "token_invalid" });
    const [header, , signature] = grant.token.split(".");
    const claims = base64url.encode(JSON.stringify({ ...decodeJwt(grant.token), sub: "ben" }));
    await expectUnauthorized(getOrder({ token: [header, claims, signature].join(".") }), shop);
    await eventually(() => journalCodes({ code: "token_invalid" })).toHaveLength(before.length + 1);
  });

  test("the right claims, unsigned or signed with another key, are refused", async () => {
    const claims = decodeJwt(grant.token);
    const header = decodeProtectedHeader(grant.token);
    const { privateKey } = await generateKeyPair(header.alg);
    const forged = await new SignJWT(claims).setProtectedHeader(header).sign(privateKey);
    await expectUnauthorized(getOrder({ token: forged }), shop);
    await expectUnauthorized(getOrder({ token: new UnsecuredJWT(claims).encode() }), shop);
  });

  test("an expired token is refused and recorded with its grant", async () => {
    const brief = await remit.enterStep(await remit.startRun("librarian", { user: "ana" }), "glance");
    // Puts the token in any cache of verified tokens, where it must expire too.
    await remit.rpc(brief, "ping");
    await sleep(Date.parse(brief.expires_at) - Date.now() + 50);
    await expectUnauthorized(remit.call(brief, "wiki__search", { query: "x" }), wiki);
    await eventually(() => journalCodes({ grant: brief.grant })).toContain("token_expired");
  });

  test("another run's token reaches only that run's object", async () => {
    const other = await startRefund(remit, { inputs: { order: "B-2" } });
    await expectRefused(getOrder(other), "argument_not_allowed", shop);
    await expectAllowed(getOrder(other, { order_id: "B-2" }));
  });

  test("an earlier step's token is dead, and a later step's lacks the earlier tools", async () => {
    const research = await startRefund(remit);
    await expectAllowed(getOrder(research));
    const settle = await remit.enterStep(research, "settle");
    await expectUnauthorized(getOrder(research), shop);
    await expectRefused(remit.call(settle, "wiki__search", { query: "x" }), "tool_not_granted", wiki);
    expect(await journalCodes({ grant: research.grant })).toContain("grant_ended");
  });

  test("a credential for the API has the wrong audience for /mcp", async () => {
    for (const token of [await remit.credential("refunds"), await remit.operatorCredential()]) {
      expect(decodeJwt(token).aud).not.toEqual(decodeJwt(grant.token).aud);
      await expectUnauthorized(getOrder({ token }), shop);
    }
  });

  test("a grant's token has the wrong audience for the API, so a model cannot move itself on", async () => {
    const { token, run } = grant;
    await expectProblem(
      remit.request(`POST /v1/runs/${run}/steps`, { token, body: { step: "settle" } }),
      401,
    );
    await expectProblem(remit.request(`POST /v1/runs/${run}/renew`, { token }), 401);
    await expectProblem(remit.request("POST /v1/runs", { token, body: { user: "ben" } }), 401);
    await expectProblem(remit.request("GET /v1/revocations", { token }), 401);
  });

  test("another deployment's token is refused", async () => {
    const elsewhere = await serveHelpdesk(helpdeskUpstreams());
    await expectUnauthorized(getOrder(await startRefund(elsewhere)), shop);
  });
});
