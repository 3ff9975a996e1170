// Stores that race on one database. Each has its own connections and chain, as a node has.
import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { verifyJournal } from "../../src/journal/verify.ts";
import { StoreError } from "../../src/store/store.ts";
import { admit, charge, newGrant, newStore } from "../store/support.ts";

async function newNodes(count) {
  const { open, alter } = await newStore();
  return { stores: await Promise.all(Array.from({ length: count }, open)), alter };
}

test("meters and runs that overlap in any order never deadlock, and count exactly", async () => {
  const { stores } = await newNodes(4);
  const grants = await Promise.all(Array.from({ length: 40 }, () => newGrant(stores[0])));
  const meters = ["a", "B", "c", "é", "\u{1f600}", "\uff5e"];
  const expected = new Map(meters.map((meter) => [meter, 0n]));
  const call = fc.record({
    names: fc.shuffledSubarray(meters, { minLength: 2 }),
    grant: fc.constantFrom(...grants),
    sequel: fc.constantFrom("keep", "keep", "release", "revoke another"),
  });
  const caller = async ({ calls, grants: grantStore }) => {
    for (const { names, grant, sequel } of fc.sample(call, 60)) {
      const charges = names.map((name) => charge(name, 1, 1e9, name < "c" ? "hour" : "run"));
      const { kind, atMs } = await admit({ calls }, grant, charges);
      expect(kind).toBe("admitted");
      if (sequel === "release")
        await calls.settle({ release: { charges, atMs }, record: { kind: "outcome", run: grant.run } });
      else for (const name of names) expected.set(name, expected.get(name) + 1n);
      if (sequel === "revoke another")
        await grantStore.revoke({ kind: "user", id: "x" }, true, { kind: "revocation" });
    }
  };
  await Promise.all([...stores, ...stores].map(caller));
  expect(await stores[0].calls.usage("")).toEqual(expected);
  expect((await verifyJournal(stores[0])).problems).toEqual([]);
});

test("a key that belongs to no run is claimed once", async () => {
  const { stores } = await newNodes(4);
  for (let key = 0; key < 30; key++) {
    const once = { key: String(key), fingerprint: "", reply: "" };
    const verdicts = await Promise.all(
      stores.map(({ calls }) =>
        calls.admit({ grants: [], charges: [], once, durable: true, record: { kind: "assertion" } }),
      ),
    );
    expect(verdicts.filter(({ kind }) => kind === "admitted")).toHaveLength(1);
  }
});

test("a name that is too long for an index harms no other call of its group", async () => {
  const { store } = await newStore();
  const grant = await newGrant(store);
  const long = randomBytes(4000).toString("hex");
  const [recorded, metered, other] = await Promise.allSettled([
    admit(store, grant, [], { record: { kind: "call", run: grant.run, user: long } }),
    admit(store, grant, [charge(long, 1, 1)]),
    admit(store, grant, [charge("m", 1, 1)]),
  ]);
  expect([recorded.value?.kind, other.value?.kind]).toEqual(["admitted", "admitted"]);
  expect(metered.reason).toBeInstanceOf(StoreError);
});

test("one node does the upkeep for all, until its turn is over", async () => {
  const { stores, alter } = await newNodes(4);
  const takers = async () =>
    (await Promise.all(stores.map((store) => store.takeTurn(60_000)))).filter(Boolean).length;
  expect([await takers(), await takers()]).toEqual([1, 0]);
  alter({ postgres: "UPDATE replies SET expires_at = expires_at - 60000" });
  expect(await takers()).toBe(1);
});
