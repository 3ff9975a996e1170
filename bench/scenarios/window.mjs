import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { WINDOWS_MS } from "../../dist/model/meters.js";
import { openSqliteStore } from "../../dist/store/sqlite/open.js";
import { defer } from "../harness/cleanup.mjs";
import { repeat } from "../harness/load.mjs";
import { thisProcess } from "../harness/processes.mjs";
import { report, whole } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";

const charges = Object.keys(WINDOWS_MS).map((span) => ({
  meter: `bench/writes/${span}`,
  amount: 1n,
  limit: { quantity: "writes", span, per: "budget", most: 10n ** 12n, source: "" },
}));

/** Returns `admitAfter(ms)`, which moves a new store's clock and charges one call to each window. */
async function newLedger() {
  const folder = await mkdtemp(join(tmpdir(), "remit-bench-"));
  let nowMs = Date.now();
  const store = await openSqliteStore(folder, () => Math.floor(nowMs));
  defer(() => store.close().then(() => rm(folder, { recursive: true, force: true })));
  return async (ms) => {
    nowMs += ms;
    const { kind } = await store.calls.admit({
      grants: [],
      charges,
      durable: false,
      record: { kind: "call" },
    });
    if (kind !== "admitted") throw new Error(`A call was ${kind}.`);
  };
}

/** Times the store alone, because a day of history needs a clock that can be moved. */
export async function run(options) {
  const { callers, records } = options;
  // At this pace a day holds `records` calls, and old ones leave it as fast as new ones come.
  const paceMs = WINDOWS_MS.day / records;
  const caseOf = (name, ledger) => ({
    name,
    server: thisProcess,
    async prepare() {
      const admitAfter = await ledger();
      return () => admitAfter(paceMs);
    },
  });
  const full = await newLedger();
  await repeat(() => full(paceMs), { callers, times: records });
  report({
    title: `Windows: admissions to a minute, an hour and a day that start empty, or with ${whole(records)} calls`,
    results: await compare([caseOf("empty", newLedger), caseOf("full", () => full)], options),
    figures: ["perSecond", "cpuMicros"],
    targets: [{ figure: "perSecond", of: "full", to: "empty", atLeast: 0.8 }],
  });
}
