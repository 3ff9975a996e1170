import { existsSync, rmSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { approve, cliWith, decide, Project, passphraseOf } from "../support/index.ts";
import { openBank } from "./bank.ts";

const { remit, start, park, run } = await openBank("bob", "fay", "gus", "zed");
const { project } = remit;
const BARRED = { status: 1, body: { code: "approver_not_allowed" } };

function replaceKey(user, endorser, passphrase = passphraseOf(endorser)) {
  const variables = { REMIT_PASSPHRASE: passphraseOf(user), REMIT_ENDORSER_PASSPHRASE: passphrase };
  return cliWith(
    project,
    variables,
    "approvers",
    "add",
    user,
    ...(endorser ? ["--endorsed-by", endorser] : []),
  );
}

test("signing takes a key and its passphrase", async () => {
  const grant = await start();
  expect((await decide(remit, "approve", await park(grant, "own"), "ann")).stderr).toContain(
    "remit approvers add ann",
  );
  const signing = ["approve", await park(grant, "pay"), "--as", "fay"];
  expect(await cliWith(project, { REMIT_PASSPHRASE: passphraseOf("gus") }, ...signing)).toMatchObject(BARRED);
  expect(await project.cli(...signing)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("REMIT_PASSPHRASE"),
  });
  await park(grant, "pay");
});

test("no key is made for an unknown user, or under a short passphrase", async () => {
  expect((await replaceKey("nobody")).status).toBe(2);
  expect((await cliWith(project, { REMIT_PASSPHRASE: "short" }, "approvers", "add", "ann")).status).toBe(2);
});

test("a key stays without an endorsement, or with one by another tenant, a lesser role or a wrong passphrase", async () => {
  const before = await project.succeed("approvers", "list");
  expect(await replaceKey("fay")).toMatchObject(BARRED);
  expect(await replaceKey("fay", "zed")).toMatchObject(BARRED);
  expect(await replaceKey("fay", "ann")).toMatchObject({
    ...BARRED,
    stderr: expect.stringContaining("the role finance"),
  });
  expect(await replaceKey("fay", "fay", "not the passphrase")).toMatchObject(BARRED);
  expect(await project.succeed("approvers", "list")).toBe(before);
});

test.each(["gus", "bob"])(
  "once %s has endorsed a new key for gus, the old key's approval is void",
  async (endorser) => {
    const grant = await start();
    const plan = await park(grant, "pay");
    await approve(remit, plan, "gus");
    expect((await replaceKey("gus", endorser)).status).toBe(0);
    expect(await park(grant, "pay")).toBe(plan);
    await approve(remit, plan, "gus");
    await run(grant, "pay");
  },
);

describe("an export, checked with no configuration and no state", () => {
  const auditor = new Project("");
  let exported: { hash: string; signatures: string[] };
  let other: typeof exported;
  let keys: { user: string }[];

  beforeAll(async () => {
    rmSync(auditor.path("remit.yaml"));
    const exportOne = async (verdict) => {
      const plan = await park(await start(), "pay");
      await decide(remit, verdict, plan, "fay");
      return JSON.parse(await project.succeed("approvals", "export", plan));
    };
    exported = await exportOne("approve");
    other = await exportOne("reject");
    keys = JSON.parse(await project.succeed("approvers", "list", "--json")).approvers;
  });

  function verify(file, approvers = keys) {
    auditor.write("plan.json", JSON.stringify(file));
    auditor.write("keys.json", JSON.stringify({ approvers }));
    return cliWith(auditor, {}, "approvals", "verify", "plan.json", "--keys", "keys.json");
  }

  test("names the approver, hash, time and decision", async () => {
    const decisions = [{ by: "fay", verdict: "approve", time: expect.stringMatching(/^\d{4}-/) }];
    expect(await verify(exported)).toMatchObject({ status: 0, body: { hash: exported.hash, decisions } });
    expect(await verify(other)).toMatchObject({ status: 1, body: { decisions: [{ verdict: "reject" }] } });
    expect(existsSync(auditor.state)).toBe(false);
  });

  function asApproval(signed) {
    const [header, payload, signature] = signed.split(".");
    const claims = Buffer.from(payload, "base64url").toString().replace("reject", "approve");
    return [header, Buffer.from(claims).toString("base64url"), signature].join(".");
  }

  test.each([
    [
      "a changed argument",
      "plan_changed",
      () => verify(JSON.parse(JSON.stringify(exported).replace("A-1", "A-2"))),
    ],
    ["another plan's signature", "plan_changed", () => verify({ ...other, signatures: exported.signatures })],
    [
      "a changed decision",
      "approver_not_allowed",
      () => verify({ ...other, signatures: other.signatures.map(asApproval) }),
    ],
    ["no signature", "approver_not_allowed", () => verify({ ...exported, signatures: [] })],
    [
      "an unknown key",
      "approver_not_allowed",
      () =>
        verify(
          exported,
          keys.filter(({ user }) => user !== "fay"),
        ),
    ],
    [
      "another person's key",
      "approver_not_allowed",
      () =>
        verify(
          exported,
          keys.map((key) => ({ ...key, user: "zed" })),
        ),
    ],
  ])("fails with %s", async (_name, code, tampered) => {
    expect(await tampered()).toMatchObject({ status: 1, body: { code } });
  });
});
