import { createHash } from "node:crypto";
import { cpSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { decodeJwt } from "jose";
import { beforeAll, describe, expect, test } from "vitest";
import { type Grant, Project } from "../support/index.ts";
import { ON_POSTGRES, psql } from "../support/postgres.ts";
import { helpdeskUpstreams, ORDER, SHOP_KEY, serveHelpdesk, startRefund } from "./helpdesk.ts";

const FREE_TEXT = "the customer's diagnosis is confidential";
const upstreams = helpdeskUpstreams();
let project: Project;
let ana: Grant;
let ben: Grant;
let refusal: { decision: string };
let records = [];

// One short history, which the tests then only read.
beforeAll(async () => {
  const remit = await serveHelpdesk(upstreams);
  project = remit.project;
  ana = await startRefund(remit);
  await remit.call(ana, "shop__get_order", { ...ORDER, comment: FREE_TEXT });
  await remit.call(ana, "shop__get_order", ORDER);
  await remit.call(ana, "shop__get_order", ORDER);
  ({ refusal } = await remit.call(ana, "shop__get_order", { order_id: "B-2", comment: FREE_TEXT }));
  await remit.call(ana, "wiki__broken");
  await remit.asAgent("refunds", `POST /v1/runs/${ana.run}/steps`, { step: "archive" });
  ben = await remit.startRun("librarian", { user: "ben" });
  await remit.call(ben, "wiki__search", { query: FREE_TEXT });
  await remit.stop();
  records = await project.audit();
});

const ofKind = (kind) => records.filter((record) => record.kind === kind);

describe("records", () => {
  test("a grant has its user, step and tools, and a refused one its code", () => {
    const who = { run: ana.run, agent: "refunds", user: "ana" };
    expect(ofKind("grant")[0]).toMatchObject({ ...who, grant: ana.grant, step: "research" });
    expect(JSON.stringify(ofKind("grant")[0])).toContain("shop.get_order");
    expect(ofKind("grant_refused")).toMatchObject([{ ...who, step: "archive", code: expect.any(String) }]);
  });

  test("a call joins to its grant, token, budget and deciding rule", () => {
    const [call] = ofKind("call");
    expect(call).toMatchObject({
      run: ana.run,
      grant: ana.grant,
      agent: "refunds",
      user: "ana",
      step: "research",
      tool: "shop.get_order",
      decision: expect.stringMatching(/^dec_/),
      token: decodeJwt(ana.token).jti,
      budget: "helpdesk",
      visible: expect.anything(),
      checked: ORDER,
    });
    expect(call).not.toHaveProperty("code");
    const [file, line] = call.rule.split(":");
    expect(project.read(file).split("\n")[line - 1]).toContain("shop.get_order:");
  });

  test("a refused call has the decision that the caller saw, and the value that failed", () => {
    expect(records.filter(({ decision }) => decision === refusal.decision)).toMatchObject([
      { kind: "call", grant: ana.grant, code: "argument_not_allowed", checked: { order_id: "B-2" } },
    ]);
  });

  test("each call has one record, and each admitted one an outcome that follows its result", () => {
    const outcomes = ofKind("call").map(({ decision }) =>
      ofKind("outcome")
        .filter((record) => record.decision === decision)
        .map(({ outcome }) => outcome),
    );
    expect(outcomes).toEqual([["ok"], ["ok"], ["ok"], [], ["error"], ["ok"]]);
  });

  test("arguments are kept as a keyed hash that tells equal calls from different ones", () => {
    const [withText, plain, plainAgain] = ofKind("call").map((call) => call.arguments);
    expect(plain).toBe(plainAgain);
    expect(plain).not.toBe(withText);
    const unkeyed = createHash("sha256").update(JSON.stringify(ORDER)).digest();
    for (const encoding of ["hex", "base64url"]) {
      expect(plain).not.toContain(unkeyed.toString(encoding).slice(0, 12));
    }
  });

  test("nothing in the state holds free text, results, secrets or tokens", () => {
    const stored = project.stored();
    expect(stored.includes(ana.grant)).toBe(true);
    for (const text of [FREE_TEXT, "index is down", SHOP_KEY, ana.token]) {
      expect(stored.includes(text), text).toBe(false);
    }
  });
});

describe("remit audit", () => {
  test.each(["run", "agent", "user", "grant", "tool", "code", "kind"])("filters by %s", async (field) => {
    const value = ofKind("call").find(({ code }) => code)[field];
    const matching = records.filter((record) => record[field] === value);
    expect(matching.length).toBeLessThan(records.length);
    expect(await project.audit({ [field]: value })).toEqual(matching);
  });

  test("filters by time, and by several things at once", async () => {
    const { time } = ofKind("grant")[1];
    const justBefore = new Date(Date.parse(time) - 1).toISOString();
    expect(await project.audit({ kind: "grant", since: time })).toMatchObject([{ run: ben.run }]);
    expect(await project.audit({ kind: "grant", until: justBefore })).toMatchObject([{ run: ana.run }]);
    expect(await project.audit({ user: "ben", tool: "shop.get_order" })).toEqual([]);
  });

  test("gives a readable account without --json", async () => {
    const account = await project.succeed("audit", "--run", ana.run);
    expect(account).toMatch(/shop\.get_order.*argument_not_allowed|argument_not_allowed.*shop\.get_order/);
  });

  test("keeps a caller's escape sequences off the terminal, while the server runs", async () => {
    const remit = await serveHelpdesk(upstreams);
    const hostile = "evil\u001b[2J\nforged line";
    const grant = await startRefund(remit);
    await remit.call(grant, hostile);
    await remit.call(grant, "shop__get_order", { order_id: hostile });
    await remit.asAgent("refunds", "POST /v1/runs", { user: hostile });
    const account = await remit.project.succeed("audit");
    expect(account).toMatch(/tool_not_granted.*argument_not_allowed.*evil/s);
    expect(account).not.toContain("\u001b[2J");
    expect(account).not.toMatch(/^forged line/m);
  });
});

describe("remit audit verify", () => {
  /** With no copy: the journal is put back afterwards. */
  async function verifyOnPostgresAfter(sql) {
    const url = project.env.REMIT_DATABASE_URL;
    const changed = psql(url, `CREATE TABLE intact AS TABLE journal; ${sql} RETURNING seq`);
    const ended = await project.cli("audit", "verify");
    psql(
      url,
      "DELETE FROM journal USING intact WHERE journal.seq = intact.seq; INSERT INTO journal TABLE intact; DROP TABLE intact",
    );
    expect(changed).not.toBe("");
    return ended;
  }

  function verifyCopyAfter(sql) {
    if (ON_POSTGRES) return verifyOnPostgresAfter(sql);
    const copy = new Project(project.read("remit.yaml"), { env: { SHOP_KEY } });
    cpSync(project.state, copy.state, { recursive: true });
    const database = new Database(join(copy.state, "remit.db"));
    expect(database.prepare(sql).run().changes).toBeGreaterThan(0);
    database.close();
    return copy.cli("audit", "verify");
  }

  test("accepts an untouched copy, which has signed checkpoints", async () => {
    expect(ofKind("checkpoint")).not.toEqual([]);
    expect(await verifyCopyAfter("UPDATE journal SET records = records")).toMatchObject({ status: 0 });
  });

  test.each([
    ["a changed record", "UPDATE journal SET records = replace(records, 'B-2', 'B-3')"],
    ["a removed record", "DELETE FROM journal WHERE records LIKE '%argument_not_allowed%'"],
    ["a removed last call", `DELETE FROM journal WHERE records LIKE '%"outcome"%wiki.search%'`],
  ])("finds %s", async (_, sql) => {
    expect(await verifyCopyAfter(sql)).toMatchObject({ status: 1 });
  });
});
