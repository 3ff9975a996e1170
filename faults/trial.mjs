// One trial: load and faults on one store, then calm, then the evidence.
import { setTimeout as sleep } from "node:timers/promises";
import { findGaps } from "./check/coverage.mjs";
import { FAULTS } from "./faults.mjs";
import { Callers } from "./load/callers.mjs";
import { runLoad } from "./load/load.mjs";
import { randomStream } from "./random.mjs";
import { startRig } from "./rig/rig.mjs";

const RECOVERY_MS = 30_000;
const MOST_MISSES_IN_A_ROW = 50;

/** Nodes start again in the background, while other faults go on. */
function backgroundRestarts() {
  let restarting;
  return {
    begin(node) {
      restarting = node.start();
      restarting.catch(() => {});
    },
    done: () => restarting,
  };
}

/** On a slow machine it goes on past `count`, up to threefold, until the trial has seen enough. */
async function strike(rig, { store, seed, faults: count }, hasSeenEnough, signal) {
  const struck = new Map(Object.keys(FAULTS[store]).map((name) => [name, 0]));
  const names = randomStream(seed, "faults").deal(FAULTS[store]);
  const restarts = backgroundRestarts();
  for (let turn = 0, hits = 0, misses = 0; misses < MOST_MISSES_IN_A_ROW && !signal.aborted; turn++) {
    if (hits >= 3 * count || (hits >= count && hasSeenEnough(struck))) break;
    const name = names.next().value;
    const random = randomStream(seed, "fault", turn);
    await sleep(random.between(20, 120));
    misses++;
    if (!(await FAULTS[store][name].strike({ ...rig, random, restarts }))) continue;
    struck.set(name, struck.get(name) + 1);
    hits++;
    misses = 0;
  }
  await restarts.done();
  return struck;
}

/** Whether the node takes a write again, with no help. */
async function recovers(callers, node) {
  for (const until = performance.now() + RECOVERY_MS; performance.now() < until; await sleep(100)) {
    const grant = await callers.startRun(node, "survivor", "recovery");
    if (grant && (await callers.call(node, grant, "note")).ending === "ok") return true;
  }
  return false;
}

export async function runTrial(trial) {
  const rig = await startRig(trial.store, trial.without);
  const { nodes, upstream, remit } = rig;
  const callers = new Callers(rig.credentials);
  const ending = new AbortController();
  const hasSeenEnough = (struck) => findGaps(trial, struck, callers.tally).length === 0;
  const both = await Promise.allSettled(
    [
      strike({ ...rig, callers }, trial, hasSeenEnough, ending.signal),
      runLoad(callers, nodes, trial.seed, ending.signal),
    ].map((part) => part.finally(() => ending.abort())),
  );
  for (const { status, reason } of both) if (status === "rejected") throw reason;

  const recovered = await Promise.all(nodes.map((node) => recovers(callers, node)));
  // Not a clean stop, which would let a node write what it had only kept in memory.
  await Promise.all(nodes.map((node) => node.kill()));
  const [records, verification] = await Promise.all([remit("audit"), remit("audit", "verify")]);
  return {
    struck: both[0].value,
    callers,
    sent: upstream.log.map((entry) => ({ ...entry, call: callers.calls.get(entry.marker) })),
    journal: records
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
    verification: JSON.parse(verification),
    nodes: nodes.map(({ name, deaths }, index) => ({ name, deaths, recovered: recovered[index] })),
  };
}
