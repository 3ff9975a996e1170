import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { anomaliesSchema } from "../../src/config/screen-schema.ts";
import { State } from "../../src/deployment/state.ts";
import { Anomalies } from "../../src/gateway/anomalies.ts";
import { Refusal } from "../../src/model/refusal.ts";
import { tempFolder } from "../support/index.ts";

let state: State;
let anomalies: Anomalies;
let lines: string[];

beforeEach(async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "Date"] });
  state = await State.open(tempFolder());
  lines = [];
  const spec = { agents: { clerk: { anomalies: anomaliesSchema.parse({}) } }, notify: {} };
  anomalies = new Anomalies(state.store, spec as never, (line) => lines.push(line));
  await anomalies.load();
});

afterEach(async () => {
  await anomalies.close();
  await state.close();
  vi.useRealTimers();
});

/** Each of `minutes` has `calls` that end so, in each of the runs. */
async function play(minutes: number, calls: number, runs = ["run_a"], ending = { result: {} } as never) {
  for (let minute = 0; minute < minutes; minute++) {
    for (const run of runs)
      for (let call = 0; call < calls; call++)
        await anomalies.observe({ run, agent: "clerk", user: "ana" } as never, ending);
    await vi.advanceTimersByTimeAsync(60_000);
    await state.store.journal.append({ kind: "run_ended" });
  }
}

test("with little history, nothing is a burst", async () => {
  await play(29, 1);
  await play(1, 5000);
  expect(lines).toEqual([]);
});

test("a burst alerts once, and does not become usual", async () => {
  await play(30, 40);
  await play(1, 200);
  expect(lines).toEqual([]);
  await play(2, 2000);
  expect(lines).toHaveLength(1);
  await play(1, 400, ["run_b"]);
  expect(lines).toEqual([expect.stringContaining("run_a"), expect.stringContaining("run_b")]);
});

test("more runs at the usual pace are no burst", async () => {
  await play(30, 10);
  await play(
    1,
    10,
    Array.from({ length: 200 }, (_, index) => `run_${index}`),
  );
  expect(lines).toEqual([]);
});

test("waiting for an approval, or for a server, is no anomaly", async () => {
  await play(30, 1);
  for (const code of ["approval_required", "upstream_unavailable"] as const)
    await play(1, 500, undefined, new Refusal(code, "") as never);
  expect(lines).toEqual([]);
});

test("refusals count only when they come close together", async () => {
  const refusal = new Refusal("tool_not_granted", "") as never;
  await play(30, 1, undefined, refusal);
  expect(lines).toEqual([]);
  await play(1, 20, undefined, refusal);
  expect(lines).toEqual([expect.stringContaining("20 refusals within")]);
});
