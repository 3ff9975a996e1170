import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { findRecords } from "../../src/journal/query.ts";
import { StoreError } from "../../src/store/store.ts";
import { ON_POSTGRES } from "../support/postgres.ts";
import { stopClocks } from "./clock.ts";
import { admit, charge, issueFor, newGrant, newStore } from "./support.ts";

async function recordsOf(store, filter = {}) {
  const records = [];
  for await (const found of findRecords(store, filter)) records.push(...found);
  return records;
}

const revocation = { kind: "revocation" };

describe("admission", () => {
  test("connections that share a meter admit exactly its limit, with one record each", async () => {
    const { store, open } = await newStore();
    const stores = [store, await open(), await open()];
    const grant = await newGrant(store);
    const verdicts = await Promise.all(
      Array.from({ length: 90 }, (_, n) => admit(stores[n % 3], grant, [charge("m", 1, 40)])),
    );
    expect(verdicts.filter(({ kind }) => kind === "admitted")).toHaveLength(40);
    expect(await recordsOf(store, { kind: "call" })).toHaveLength(40);
  });

  test("a call that does not fit one meter takes nothing from the others", async () => {
    const { store } = await newStore();
    const grant = await newGrant(store);
    expect(await admit(store, grant, [charge("a", 1, 1), charge("b", 2, 1)])).toMatchObject({
      kind: "over_limit",
      shortfall: { left: 1n },
    });
    expect((await admit(store, grant, [charge("a", 1, 1)])).kind).toBe("admitted");
  });

  test.skipIf(ON_POSTGRES)("a revocation stops a call that is in the same commit, behind it", async () => {
    const { store } = await newStore();
    const grant = await newGrant(store);
    const [before, , after] = await Promise.all([
      admit(store, grant),
      store.grants.revoke({ kind: "user", id: grant.user }, true, revocation),
      admit(store, grant),
    ]);
    expect([before.kind, after.kind]).toEqual(["admitted", "outdated"]);
  });

  test("calls that overlap a revocation are recorded before it or refused, and later ones are refused", async () => {
    const { store, open } = await newStore();
    const [grant, other] = [await newGrant(store), await open()];
    let hasReturned = false;
    let admitted = 0;
    const callUntilRefused = async () => {
      for (let isLate = false; (await admit(store, grant)).kind === "admitted"; isLate = hasReturned) {
        expect(isLate).toBe(false);
        admitted++;
      }
    };
    const callers = Promise.all(Array.from({ length: 8 }, callUntilRefused));
    await admit(store, grant).then(() => admitted++);
    await other.grants.revoke({ kind: "user", id: grant.user }, true, revocation);
    hasReturned = true;
    await callers;
    const kinds = (await recordsOf(store)).map(({ kind }) => kind).filter((kind) => kind !== "chain");
    expect(kinds).toEqual(["grant", ...Array(admitted).fill("call"), "revocation"]);
  });

  test("when the record cannot be written, nothing is reserved and the call is not admitted", async () => {
    const { store, alter } = await newStore();
    const grant = await newGrant(store);
    alter({
      sqlite: "CREATE TRIGGER full BEFORE INSERT ON journal BEGIN SELECT raise(FAIL, 'disk is full'); END",
      postgres: "ALTER TABLE journal ADD CONSTRAINT disk_is_full CHECK (FALSE) NOT VALID",
    });
    await expect(admit(store, grant, [charge("m", 1, 1)])).rejects.toThrow(StoreError);
    alter({ sqlite: "DROP TRIGGER full", postgres: "ALTER TABLE journal DROP CONSTRAINT disk_is_full" });
    expect((await admit(store, grant, [charge("m", 1, 1)])).kind).toBe("admitted");
  });
});

describe("grants", () => {
  test("of two that replace the same grant, one is overtaken", async () => {
    const { store } = await newStore();
    const first = await newGrant(store);
    const verdicts = await Promise.all([
      store.grants.issue(issueFor({}, first)),
      store.grants.issue(issueFor({}, first)),
    ]);
    expect(verdicts.map(({ kind }) => kind).sort()).toEqual(["issued", "overtaken"]);
  });

  test("revoking a grant reaches its renewal, and no other run", async () => {
    const { store } = await newStore();
    const [first, other] = [await newGrant(store), await newGrant(store)];
    const renewal = await newGrant(store, {}, first);
    expect(await store.grants.revoke({ kind: "grant", id: first.id }, true, revocation)).toBe(1);
    expect([(await admit(store, renewal)).kind, (await admit(store, other)).kind]).toEqual([
      "outdated",
      "admitted",
    ]);
  });
});

test("a filter finds through the index exactly what a full scan finds", async () => {
  const { store, url } = await newStore();
  const moveTo = await stopClocks(url);
  const record = fc.record({
    run: fc.constantFrom("r1", "r2", "r3"),
    user: fc.constantFrom("ü", 'a"b'),
    code: fc.constantFrom(undefined, undefined, "x"),
  });
  const start = Date.now();
  for (const fields of fc.sample(record, 700)) {
    await moveTo(Date.now() + 1000);
    await store.journal.append({ kind: "call", ...fields });
  }
  const all = await recordsOf(store, { kind: "call" });
  expect(all).toHaveLength(700);
  for (const fields of fc.sample(record, 12)) {
    const [sinceMs, untilMs] = [start + 270_000, start + 650_000];
    const expected = all
      .filter(({ time }) => Date.parse(time) >= sinceMs && Date.parse(time) <= untilMs)
      .filter((found) =>
        Object.entries(fields).every(([name, value]) => value === undefined || found[name] === value),
      );
    expect(expected.length).toBeGreaterThan(0);
    expect(await recordsOf(store, { ...fields, sinceMs, untilMs })).toEqual(expected);
  }
});

test("a store from a later version is refused by name, and left alone", async () => {
  const { open, alter } = await newStore();
  alter({ sqlite: "PRAGMA user_version = 99", postgres: "UPDATE remit_format SET format = 99" });
  await expect(open()).rejects.toThrow(/format 99.*Upgrade Remit/);
  await expect(open(), "the format is still the same").rejects.toThrow(/format 99/);
});
