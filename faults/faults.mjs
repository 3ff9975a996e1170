// The faults. `strike` resolves to whether it hit anything, and only those that did are counted.
import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const failuresSeen = ({ tally }) =>
  [...tally].reduce((sum, [key, count]) => sum + (key.endsWith(" store_unavailable") ? count : 0), 0);

async function freeze({ nodes, random }, ms) {
  const node = random.pick(nodes);
  if (!node.url) return false;
  node.signal("SIGSTOP");
  await sleep(ms);
  return node.signal("SIGCONT");
}

const ANY_STORE = {
  "node killed": {
    weight: 1,
    async strike({ nodes, random, restarts }) {
      const node = random.pick(nodes);
      await restarts.done();
      await node.kill();
      restarts.begin(node);
      return true;
    },
  },
  "node killed while its call is upstream": {
    weight: 1,
    async strike({ nodes, upstream, callers, random, restarts }) {
      const node = random.pick(nodes);
      await restarts.done();
      const isItsCall = ({ marker }) => callers.calls.get(marker).attempts.every((one) => one.node === node);
      if (!(await upstream.trap.set(() => node.kill(), isItsCall))) return false;
      await node.kill();
      restarts.begin(node);
      return true;
    },
  },
  // One in twenty outlasts the time that either store waits for a silent holder of a lock.
  "node frozen": {
    weight: 6,
    strike: (rig) => freeze(rig, rig.random.between(1, 20) === 1 ? 3200 : rig.random.between(20, 150)),
  },
  "upstream hangs": { weight: 3, strike: ({ upstream }) => upstream.trap.set(() => {}) },
  "upstream drops": {
    weight: 5,
    strike: ({ upstream }) => upstream.trap.set(({ response }) => response.destroy()),
  },
};

export const FAULTS = {
  sqlite: {
    ...ANY_STORE,
    "disk full": {
      weight: 9,
      async strike({ nodes, state, callers, random }) {
        const limitAll = (bytes) => Promise.all(nodes.map((node) => node.limitFiles(bytes)));
        const before = failuresSeen(callers);
        // First a write that extends the log is cut short, and then every write fails.
        await limitAll(statSync(join(state, "remit.db-wal")).size + random.between(1, 8000));
        await sleep(20);
        await limitAll(0);
        await sleep(random.between(20, 80));
        await limitAll("unlimited");
        return failuresSeen(callers) > before;
      },
    },
  },
  postgres: {
    ...ANY_STORE,
    "database crashes": {
      weight: 1,
      async strike({ cluster, random, restarts }) {
        // A node cannot start without its store.
        await restarts.done();
        await cluster.crash(() => sleep(random.between(0, 200)));
        return true;
      },
    },
    "connections drop": {
      weight: 2,
      strike: ({ proxy }) => proxy.forEachSocket((socket) => socket.destroy()),
    },
    "connections stall": {
      weight: 2,
      async strike({ proxy, random }) {
        const hit = proxy.forEachSocket((socket) => socket.pause());
        await sleep(random.between(20, 150));
        proxy.forEachSocket((socket) => socket.resume());
        return hit;
      },
    },
    "answer to a commit lost": { weight: 7, strike: ({ proxy }) => proxy.trap.set((cut) => cut()) },
  },
};
