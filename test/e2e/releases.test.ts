import { describe, expect, test } from "vitest";
import { addApprovers, approve, delegate, expectParked, expectRefused, readPlan } from "../support/index.ts";
import { openOffice, SUMMARY } from "./office.ts";

const { remit, hr, outside, run, start, labelled, denied, searches, confirm } = await openOffice();
await addApprovers(remit, "pat");
const ADA = { query: "Ada" };
const park = (grant, name = "web__search", args: object = ADA) =>
  expectParked(remit.call(grant, name, args), outside);
const releasesOf = async (grant, plan) => (await readPlan(remit, grant, plan)).releases;
const mail = (text, ...to) => ({ to, text });

describe("flow: confirm", () => {
  test("asks only when a label is in the way, and lets that one call through once", async () => {
    const grant = await start("asking");
    await searches(grant);
    await run(grant, "crm__get");
    const plan = await park(grant);
    expect(await releasesOf(grant, plan)).toEqual([{ label: "customer", to: "the server web" }]);
    await confirm(grant, plan);
    await park(grant, "web__search", { query: "Ada Lovelace" });
    await run(grant, "web__search", ADA);
    expect(await park(grant)).not.toBe(plan);
    expect(outside.calls()).toHaveLength(2);
    const records = await remit.project.audit({ run: grant.run, kind: "call" });
    expect(records.filter(({ allowed, released }) => allowed && released)).toMatchObject([
      { plan, released: ["customer"] },
    ]);
  });

  test.each(["before", "after"])("an approval does not cover a label that arrived %s it", async (when) => {
    const grant = await labelled("asking");
    const plan = await park(grant);
    if (when === "before") await run(grant, "hr__person");
    await confirm(grant, plan);
    if (when === "after") await run(grant, "hr__person");
    await expectRefused(remit.call(grant, "web__search", ADA), "plan_changed", outside);
    const next = await park(grant);
    expect((await releasesOf(grant, next)).map(({ label }) => label).sort()).toEqual(["customer", "pay"]);
    await confirm(grant, next);
    await run(grant, "web__search", ADA);
  });

  test("an approval is of no use in a step that does not ask", async () => {
    const grant = await labelled("asking");
    await confirm(grant, await park(grant));
    await denied(await remit.enterStep(grant, "later"));
  });

  test("a sub-agent asks as its step does, and cannot write the rule itself", async () => {
    const grant = await labelled("asking");
    await park(await delegate(remit, grant, { allow: { "web.search": {} } }));
    const { grant: id, token } = await labelled();
    const body = { objective: "Ask.", allow: { "web.search": { flow: "confirm" } } };
    expect((await remit.request(`POST /v1/grants/${id}/delegations`, { token, body })).status).toBe(400);
  });

  test("no dry run carries the data out before a person has agreed", async () => {
    await denied(await labelled("asking"), "web__publish", { text: "Ada" });
  });

  test("the most specific rule says who must approve", async () => {
    const grant = await labelled("reviewed");
    const plan = await park(grant);
    const { hash } = await readPlan(remit, grant, plan);
    await remit.asAgent("clerk", `POST /v1/plans/${plan}/confirm`, { hash });
    await park(grant);
    await approve(remit, plan, "pat");
    await run(grant, "web__search", ADA);
  });
});

describe("flow: once", () => {
  async function approvedForEve() {
    const grant = await labelled("once");
    await confirm(grant, await park(grant, "web__send", mail("1", "eve@example.org")));
    await run(grant, "web__send", mail("1", "eve@example.org"));
    return grant;
  }

  test("holds for that label and destination, for the rest of the run", async () => {
    const grant = await approvedForEve();
    await run(await remit.renew(grant), "web__send", mail("2", "Eve <EVE@example.org>"));
    await park(await labelled("once"), "web__send", mail("1", "eve@example.org"));
  });

  test("asks again for another destination, and names only that", async () => {
    const grant = await approvedForEve();
    const plan = await park(grant, "web__send", mail("2", "eve@example.org", "max@example.org"));
    expect(await releasesOf(grant, plan)).toEqual([{ label: "customer", to: "max@example.org" }]);
    await park(grant);
  });

  test("asks again for another label", async () => {
    const grant = await approvedForEve();
    await run(grant, "hr__person");
    const plan = await park(grant, "web__send", mail("2", "eve@example.org"));
    expect(await releasesOf(grant, plan)).toEqual([{ label: "pay", to: "eve@example.org" }]);
  });

  test("ends when its grant is revoked", async () => {
    const grant = await labelled("once");
    const plan = await park(grant);
    await confirm(grant, plan);
    await run(grant, "web__search", { query: "Ada again" });
    const { standing_grant: id } = await readPlan(remit, grant, plan);
    expect((await remit.asOperator("POST /v1/revocations", { kind: "grant", id })).status).toBe(201);
    await park(grant, "web__search", { query: "Ada once more" });
  });
});

describe("a sanitiser", () => {
  test("brings no label", async () => {
    const grant = await start();
    await run(grant, "crm__summarise", { text: "" });
    await searches(grant);
  });

  test("lets its own output through, unchanged and in its own run only", async () => {
    const grant = await labelled();
    await denied(grant, "web__search", { query: SUMMARY });
    await run(grant, "crm__summarise", { text: "Ada" });
    await run(grant, "web__search", { query: SUMMARY, safe: true });
    await denied(grant, "web__search", { query: `${SUMMARY} Ada` });
    await denied(grant, "web__post", { repo: "Ada", text: SUMMARY });
    await denied(grant);
    await denied(await labelled(), "web__search", { query: SUMMARY });
  });

  test("clears no other label", async () => {
    const grant = await labelled();
    await run(grant, "hr__person");
    await run(grant, "crm__summarise", { text: "Ada" });
    expect((await denied(grant, "web__search", { query: SUMMARY })).message).toContain('"pay"');
  });

  test("does not vouch for a value that a manifest fixed", async () => {
    const grant = await labelled();
    await run(grant, "crm__summarise", { text: "Ada" });
    const child = await delegate(remit, grant, { allow: { "web.post": { args: { repo: "Ada" } } } });
    await denied(child, "web__post", { repo: "Ada", text: SUMMARY });
  });
});

test("after untrusted content, reads go on and each write needs approval, on its own server too", async () => {
  const grant = await start();
  await run(grant, "hr__file", { text: "before" });
  await run(grant, "hr__inbox");
  await searches(grant);
  const plan = await expectParked(remit.call(grant, "hr__file", { text: "after" }), hr);
  await confirm(grant, plan);
  await run(grant, "hr__file", { text: "after" });
  await expectParked(remit.call(grant, "hr__file", { text: "again" }), hr);
});
