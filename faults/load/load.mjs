import { setTimeout as sleep } from "node:timers/promises";
import { randomStream } from "../random.mjs";
import { SCENARIOS } from "./scenarios.mjs";

const RUNS_AT_ONCE = 8;
const PAUSE_MS = 100;

/** Plays scenarios until `signal` aborts. */
export async function runLoad(callers, allNodes, seed, signal) {
  const names = randomStream(seed, "scenarios").deal(SCENARIOS);
  let played = 0;

  async function playNext() {
    const name = names.next().value;
    const number = played++;
    const random = randomStream(seed, "scenario", number);
    const first = random.between(0, allNodes.length - 1);
    const nodes = [...allNodes.slice(first), ...allNodes.slice(0, first)].filter(({ url }) => url);
    // As a load balancer would, it gives the turn of a node that is down to another.
    while (nodes.length < allNodes.length) nodes.push(nodes[0] ?? allNodes[0]);
    const { play, user } = SCENARIOS[name];
    const grant = await callers.startRun(
      random.pick(nodes),
      user?.(random, number) ?? `user-${number}`,
      name,
    );
    if (grant) await play({ callers, nodes, grant, random });
    await sleep(random.between(0, 2 * PAUSE_MS));
  }

  await Promise.all(
    Array.from({ length: RUNS_AT_ONCE }, async () => {
      while (!signal.aborted) await playNext();
    }),
  );
}
