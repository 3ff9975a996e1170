import { describe, expect, test } from "vitest";
import {
  approve,
  decide,
  eventually,
  expectParked,
  expectProblem,
  expectRefused,
  officialClients,
  readPlan,
} from "../support/index.ts";
import { openBank, PAYMENT } from "./bank.ts";

const { remit, upstream, start, park, run } = await openBank("ann", "bob", "fay", "gus", "zed");
const { project } = remit;

async function expectBarred(plan, user, code = "approver_not_allowed") {
  expect(await decide(remit, "approve", plan, user)).toMatchObject({ status: 1, body: { code } });
}

async function confirm(grant, plan) {
  const { hash } = await readPlan(remit, grant, plan);
  return remit.asAgent("teller", `POST /v1/plans/${plan}/confirm`, { hash });
}

describe("one approval, one execution", () => {
  test("an irreversible call waits for its user, runs once, and then needs a new approval", async () => {
    const grant = await start();
    const plan = await park(grant, "own");
    expect(await park(grant, "own", { amount: 20, account: "A-1" })).toBe(plan);
    await expectBarred(plan, "fay");
    const approved = await approve(remit, plan, "ann");
    expect(approved).toMatchObject({
      state: "approved",
      arguments: PAYMENT,
      cost: { "spend.USD": "20" },
      binds: ["arguments"],
    });
    await run(grant, "own");
    expect(await readPlan(remit, grant, plan)).toMatchObject({ state: "executed", outcome: "ok" });
    expect(JSON.parse(await project.succeed("plans", "--run", grant.run, "--json")).plans).toEqual([]);

    const again = await park(grant, "own");
    expect(await readPlan(remit, grant, again)).toMatchObject({ state: "pending", repeats: plan });
    await expectBarred(plan, "ann", "plan_closed");
    expect(upstream.calls()).toEqual([{ name: "own", arguments: PAYMENT }]);
    expect(await project.audit({ run: grant.run })).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ kind: "approval", plan, by: "ann", hash: approved.hash }),
        expect.objectContaining({ kind: "call", plan, approval: approved.grant }),
      ]),
    );
  });

  test("it covers no other arguments, tool or run, and twenty retries at once run once", async () => {
    const grant = await start();
    const plan = await park(grant, "pay");
    await approve(remit, plan, "fay");
    for (const change of [{ amount: 20.01 }, { account: "A-2" }, { memo: "" }])
      expect(await park(grant, "pay", { ...PAYMENT, ...change })).not.toBe(plan);
    await park(grant, "other");
    await park(await start(), "pay");

    const replies = await Promise.all(Array.from({ length: 20 }, () => remit.call(grant, "pay", PAYMENT)));
    expect(replies.map(({ refusal }) => refusal?.code ?? "ran").sort()).toEqual([
      ...Array(19).fill("approval_required"),
      "ran",
    ]);
    expect(upstream.calls()).toHaveLength(1);
  });

  test("twenty first calls at once share one plan", async () => {
    const grant = await start();
    expect(new Set(await Promise.all(Array.from({ length: 20 }, () => park(grant, "pay")))).size).toBe(1);
  });

  test("three calls approved in another order each run once", async () => {
    const grant = await start();
    const payments = [1, 2, 3].map((amount) => ({ ...PAYMENT, amount }));
    const plans = await Promise.all(payments.map((args) => park(grant, "confirmed", args)));
    for (const index of [2, 0, 1]) {
      await confirm(grant, plans[index]);
      await run(grant, "confirmed", payments[index]);
    }
    expect(upstream.calls().map((call) => call.arguments.amount)).toEqual([3, 1, 2]);
  });

  test("a call whose server dies has an unknown outcome, and is not sent again", async () => {
    const grant = await start();
    const plan = await park(grant, "crash");
    await confirm(grant, plan);
    expect((await remit.call(grant, "crash", PAYMENT)).refusal.code).toBe("outcome_unknown");
    expect(await park(grant, "crash")).not.toBe(plan);
    expect((await readPlan(remit, grant, plan)).outcome).toBe("unknown");
    expect(upstream.calls()).toHaveLength(1);
  });

  test("nobody is asked about what the budget would refuse", async () => {
    await expectRefused(
      remit.call(await start(), "pay", { ...PAYMENT, amount: 1001 }),
      "budget_exceeded",
      upstream,
    );
  });
});

describe("who may approve", () => {
  test("not one without the role, nor one from another tenant", async () => {
    const grant = await start();
    const plan = await park(grant, "pay");
    await expectBarred(plan, "ann");
    await expectBarred(plan, "zed");
    expect((await decide(remit, "reject", plan, "zed")).status).toBe(1);
    expect(await park(grant, "pay")).toBe(plan);
  });

  test("not one who is revoked, whose earlier approval runs nothing", async () => {
    const grant = await start();
    const plan = await park(grant, "pay");
    await approve(remit, plan, "gus");
    await remit.asOperator("POST /v1/revocations", { kind: "user", id: "gus" });
    await park(grant, "pay");
    await expectBarred(plan, "gus");
    await remit.asOperator("DELETE /v1/revocations/user/gus");
  });

  test("two of n are two different people", async () => {
    const grant = await start();
    const plan = await park(grant, "pair");
    await approve(remit, plan, "fay");
    expect((await approve(remit, plan, "fay")).state).toBe("pending");
    await park(grant, "pair");
    await approve(remit, plan, "gus");
    await run(grant, "pair");
  });

  test("`above` asks from the first cent over the amount", async () => {
    const grant = await start();
    await run(grant, "large", { ...PAYMENT, amount: 100 });
    await approve(remit, await park(grant, "large", { ...PAYMENT, amount: 100.01 }), "fay");
    await run(grant, "large", { ...PAYMENT, amount: 100.01 });
  });

  test("`not_requester` bars the run's user, who has the role", async () => {
    const grant = await start("bob");
    const plan = await park(grant, "other");
    await expectBarred(plan, "bob");
    await park(grant, "other");
    await approve(remit, plan, "fay");
    await run(grant, "other");
  });
});

describe("confirmation", () => {
  test("needs the plan's hash and its own agent's credential, and is recorded as a confirmation", async () => {
    const grant = await start();
    const plan = await park(grant, "confirmed");
    const { hash } = await readPlan(remit, grant, plan);
    const route = `POST /v1/plans/${plan}/confirm`;
    expect((await remit.asAgent("teller", route, { hash: "other" })).body.code).toBe("plan_changed");
    await expectProblem(remit.asAgent("stranger", route, { hash }), 404);
    expect([401, 403]).toContain((await remit.request(route, { token: grant.token, body: { hash } })).status);
    await park(grant, "confirmed");
    expect((await confirm(grant, plan)).body.decisions).toMatchObject([
      { kind: "confirmation", by: "agent:teller" },
    ]);
    await run(grant, "confirmed");
  });

  test("never stands in for a signature, nor after a change of step", async () => {
    const grant = await start();
    await expectProblem(confirm(grant, await park(grant, "own")), 403);
    await park(grant, "own");
    const plan = await park(grant, "confirmed");
    expect((await confirm(grant, plan)).body.state).toBe("approved");
    const strict = await remit.enterStep(grant, "strict");
    expect(await park(strict, "confirmed")).toBe(plan);
    await expectProblem(confirm(grant, plan), 403);
    await approve(remit, plan, "fay");
    await run(strict, "confirmed");
  });
});

describe("waiting", () => {
  test("a plan, an approval, its use and a rejection's reason all survive crashes", async () => {
    const grant = await start();
    const [plan, unwanted] = [await park(grant, "pay"), await park(grant, "own")];
    const reason = 'Wrong account: use "B-2" — größer.';
    await remit.stop("SIGKILL");
    await approve(remit, plan, "fay");
    await decide(remit, "reject", unwanted, "ann", "--reason", reason);
    await remit.start();
    await run(grant, "pay");
    await remit.restart("SIGKILL");
    await park(grant, "pay");
    const { message } = await expectRefused(remit.call(grant, "own", PAYMENT), "approval_rejected", upstream);
    expect(message).toContain(reason);
    expect((await readPlan(remit, grant, unwanted)).state).toBe("rejected");
    await expectBarred(unwanted, "ann", "plan_closed");
    expect(upstream.calls()).toHaveLength(1);
  });

  test("a plan outlives its step's token", async () => {
    const first = await start();
    const plan = await park(first, "pay");
    const short = await remit.enterStep(first, "short");
    await eventually(async () => (await remit.rpc(short, "tools/list")).status).toBe(401);
    await approve(remit, plan, "fay");
    await run(await remit.enterStep(short, "work"), "pay");
  });

  test("a plan ends when it expires, is cancelled or its run ends", async () => {
    const grant = await start();
    const [brief, cancelled, last] = [
      await park(grant, "brief"),
      await park(grant, "confirmed"),
      await park(grant, "pay"),
    ];
    await confirm(grant, cancelled);
    expect((await remit.asAgent("teller", `DELETE /v1/plans/${cancelled}`)).status).toBe(204);
    expect(await park(grant, "confirmed")).not.toBe(cancelled);

    await eventually(async () => (await readPlan(remit, grant, brief)).state).toBe("expired");
    await expectBarred(brief, "fay", "plan_closed");
    expect(await park(grant, "brief")).not.toBe(brief);

    await remit.asAgent("teller", `DELETE /v1/runs/${grant.run}`);
    await expectBarred(last, "fay", "plan_closed");
  });

  test.each(officialClients)(
    "the official client $name is told to wait, and its retry runs",
    async ({ connect }) => {
      const grant = await start();
      const client = await connect(remit, grant);
      const call = () => client.callTool({ name: "confirmed", arguments: PAYMENT });
      const { isError, _meta, content } = await call();
      const { plan } = _meta["remit/refusal"];
      expect([isError, content[0].text, upstream.calls()]).toEqual([true, expect.stringContaining(plan), []]);
      await confirm(grant, plan);
      expect((await call()).structuredContent).toEqual(PAYMENT);
    },
  );
});

describe("restoring what was revoked revives no approval", () => {
  async function revokeAndRestore(kind, id) {
    expect((await remit.asOperator("POST /v1/revocations", { kind, id })).status).toBe(201);
    expect((await remit.asOperator(`DELETE /v1/revocations/${kind}/${id}`)).status).toBe(204);
  }

  test.each([
    ["user", "ann"],
    ["user", "fay"],
    ["server", "bank"],
    ["budget", "till"],
    ["grant", "of the approval"],
  ])("%s %s", async (kind, id) => {
    const grant = await start();
    const approved = await approve(remit, await park(grant, "pay"), "fay");
    await revokeAndRestore(kind, kind === "grant" ? approved.grant : id);
    const renewed = await remit.renew(grant);
    await approve(remit, await park(renewed, "pay"), "fay");
    await run(renewed, "pay");
  });

  test("nor by way of a step with other rules", async () => {
    const grant = await start();
    await approve(remit, await park(grant, "pay"), "fay");
    await revokeAndRestore("budget", "till");
    await park(await remit.enterStep(grant, "strict"), "pay");
    await park(await remit.enterStep(grant, "work"), "pay");
  });

  test("nor when it was revoked while such a step waited for more", async () => {
    const grant = await start();
    await approve(remit, await park(grant, "pay"), "fay");
    await park(await remit.enterStep(grant, "strict"), "pay");
    await revokeAndRestore("budget", "till");
    await park(await remit.enterStep(grant, "work"), "pay");
  });

  test("a revoked approver cannot sign, and an earlier signature no longer counts toward two", async () => {
    const grant = await start();
    const plan = await park(grant, "pair");
    await approve(remit, plan, "gus");
    await remit.asOperator("POST /v1/revocations", { kind: "user", id: "gus" });
    await expectBarred(plan, "gus");
    await remit.asOperator("DELETE /v1/revocations/user/gus");
    expect((await approve(remit, plan, "fay")).state).toBe("pending");
    await park(grant, "pair");
  });
});

describe("what the approver sees", () => {
  test("every argument in full, with control and invisible characters spelled out", async () => {
    const long = "x".repeat(20_000);
    const memo = `a\u202eb\u200b\u001b[2J\r\n\u009b\u{e0041}${long}`;
    const plan = await park(await start(), "pay", { ...PAYMENT, memo });
    const shown = await project.succeed("plans", plan);
    expect(shown).toContain(`a\\u202eb\\u200b\\u001b[2J\\r\\n\\u009b\\udb40\\udc41${long}`);
    expect(shown).toMatch(/^[\n -~]*$/);
    expect(JSON.parse(await project.succeed("plans", plan, "--json")).arguments.memo).toBe(memo);
  });

  test("a big number is shown, bound, exported and sent digit for digit", async () => {
    const grant = await start();
    const call = (digits) =>
      remit.mcp(
        grant,
        `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"account":"A-1","amount":1,"reference":${digits}}}}`,
      );
    const plan = await expectParked(call("9007199254740993"), upstream);
    expect(await project.succeed("plans", plan)).toContain("9007199254740993");
    await approve(remit, plan, "fay");
    expect(await expectParked(call("9007199254740992"), upstream)).not.toBe(plan);
    await call("9007199254740993");
    expect(upstream.messages().at(-1).raw).toContain('"reference":9007199254740993');
    project.write("big.json", await project.succeed("approvals", "export", plan));
    expect(await project.succeed("approvals", "verify", "big.json")).toContain("9007199254740993");
  });
});
