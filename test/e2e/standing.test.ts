import { expect, test } from "vitest";
import { approve, decide, eventually } from "../support/index.ts";
import { openBank } from "./bank.ts";

const { remit, upstream, start, park, run } = await openBank("fay");
const NOTE = { ticket: "T-1", text: "first" };
const terms = (calls, ...more) => ["--standing", "1h", "--calls", String(calls), ...more];

async function stand(options, args = NOTE) {
  const grant = await start();
  const approved = await approve(remit, await park(grant, "note", args), "fay", ...options);
  return { grant, approved };
}

test("it allows exactly its count, on its objects, in its run, across a crash", async () => {
  const { grant } = await stand(terms(5, "--any", "text"));
  await run(grant, "note", NOTE);
  await park(grant, "note", { ...NOTE, ticket: "T-2" });
  await park(grant, "note", { ...NOTE, tags: ["new"] });
  await park(await start(), "note", NOTE);
  await run(grant, "note", { ...NOTE, text: "second" });
  await remit.restart("SIGKILL");
  const replies = await Promise.all(
    Array.from({ length: 20 }, (_, at) => remit.call(grant, "note", { ...NOTE, text: `${at}` })),
  );
  expect(replies.filter(({ refusal }) => refusal?.code === "approval_required")).toHaveLength(16);
  expect(upstream.calls()).toHaveLength(6);
});

test("a list that is held fixed stays that very list", async () => {
  const { grant } = await stand(terms(9, "--any", "text"), { ...NOTE, tags: ["a", "b"] });
  await run(grant, "note", { ...NOTE, text: "second", tags: ["a", "b"] });
  for (const tags of [["a"], ["b", "a"], ["a", "b", "b"]]) await park(grant, "note", { ...NOTE, tags });
});

test("it releases a call that was already waiting", async () => {
  const grant = await start();
  const waiting = { ticket: "T-2", text: "waiting" };
  await park(grant, "note", waiting);
  await approve(remit, await park(grant, "note", NOTE), "fay", ...terms(1, "--any", "*"));
  await run(grant, "note", waiting);
  await park(grant, "note", waiting);
});

test("it ends with its time", async () => {
  const { grant } = await stand(["--standing", "1s", "--calls", "9", "--any", "text"]);
  const endMs = Date.now() + 1000;
  await eventually(Date.now).toBeGreaterThan(endMs);
  await park(grant, "note", { ...NOTE, text: "late" });
});

test.each([
  ["its grant is revoked", ({ standing_grant }) => remit.project.succeed("revoke", "grant", standing_grant)],
  ["its plan is rejected", ({ plan }) => decide(remit, "reject", plan, "fay")],
  ["its plan is cancelled", ({ plan }) => remit.asAgent("teller", `DELETE /v1/plans/${plan}`)],
  [
    "its approver is revoked, though restored",
    async () => {
      await remit.asOperator("POST /v1/revocations", { kind: "user", id: "fay" });
      await remit.asOperator("DELETE /v1/revocations/user/fay");
    },
  ],
])("it ends when %s", async (_name, end) => {
  const { grant, approved } = await stand(terms(9, "--any", "text"));
  await run(grant, "note", { ...NOTE, text: "before" });
  await end(approved);
  await park(grant, "note", { ...NOTE, text: "after" });
});

async function expectNotOffered(plan, options) {
  expect(await decide(remit, "approve", plan, "fay", ...options)).toMatchObject({
    status: 1,
    body: { code: "scope_not_allowed" },
  });
}

test("an irreversible tool has one only as far as its rule says", async () => {
  const grant = await start();
  await expectNotOffered(await park(grant, "pay"), terms(1));
  await park(grant, "pay");
  const plan = await park(grant, "routine");
  await expectNotOffered(plan, terms(3));
  await approve(remit, plan, "fay", ...terms(2));
  for (let call = 0; call < 3; call++) await run(grant, "routine");
  await park(grant, "routine");
});

test("terms that could not be honoured are refused", async () => {
  const grant = await start();
  const plan = await park(grant, "note", { ...NOTE, extra: { a: 1 } });
  await expectNotOffered(plan, terms(1));
  await approve(remit, plan, "fay");
  await expectNotOffered(plan, terms(1, "--any", "extra"));
});
