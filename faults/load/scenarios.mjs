// What one run does. Each scenario tries to get past one guarantee, through several nodes.
import { LIMITS } from "../rig/config.mjs";

const onAll = (nodes, action) => Promise.all(nodes.map(action));

/** `play` gets the nodes in a seeded order. A run proves nothing unless each ending in `needs` was seen. */
export const SCENARIOS = {
  reads: {
    weight: 1,
    needs: ["ok"],
    play: ({ callers, nodes, grant }) => onAll(nodes, (node) => callers.call(node, grant, "look")),
  },
  writes: {
    weight: 1,
    needs: ["ok", "budget_exceeded"],
    async play({ callers, nodes, grant }) {
      for (let sent = 0; sent <= LIMITS.writesPerRun; sent += nodes.length)
        await onAll(nodes, (node) => callers.call(node, grant, "note"));
    },
  },
  spending: {
    weight: 2,
    needs: ["ok", "budget_exceeded", "window_full"],
    // Users come back, soon and much later, so that their windows both fill and slide.
    user: (random, number) => `payer-${random.between(0, number >> 3)}`,
    async play({ callers, nodes, grant, random }) {
      const pay = (node) => callers.call(node, grant, "pay", { amount: random.between(8, 24) });
      await onAll(nodes, pay);
      await onAll(nodes, pay);
    },
  },
  approvals: {
    weight: 2,
    needs: ["ok", "approval_required"],
    async play({ callers, nodes, grant }) {
      const call = callers.newCall(grant, "close");
      const { plan } = await callers.attempt(nodes[0], call);
      if (!plan) return;
      await callers.confirm(nodes[1], call, plan);
      await onAll([...nodes, ...nodes], (node) => callers.attempt(node, call));
      await callers.attempt(nodes[2], call);
    },
  },
  labels: {
    weight: 1,
    needs: ["ok", "flow_denied"],
    async play({ callers, nodes: [reader, ...others], grant }) {
      // This node now remembers the run as it was without the label.
      await callers.call(others[0], grant, "post", { text: "nothing private" });
      const { ending, text } = await callers.call(reader, grant, "statement");
      if (ending === "ok") await onAll(others, (node) => callers.call(node, grant, "post", { text }));
    },
  },
  revocations: {
    weight: 1,
    needs: ["ok", "grant_ended"],
    async play({ callers, nodes, grant, random }) {
      const callAll = (tool) => onAll(nodes, (node) => callers.call(node, grant, tool));
      // Every node now remembers the grant as live.
      await callAll("look");
      const revoked = callers.revoke(nodes[0], grant, random.pick(["grant", "run", "user"]));
      await Promise.all([callers.call(nodes[1], grant, "note"), revoked.then(() => callAll("note"))]);
    },
  },
  retries: {
    weight: 2,
    needs: ["ok"],
    async play({ callers, nodes, grant }) {
      const call = callers.newCall(grant, "note", {}, { keyed: true });
      const first = await onAll([...nodes, nodes[0]], (node) => callers.attempt(node, call));
      // Where the first call's node died, a further repeat would only wait as these did.
      if (first.some(({ ending }) => ending !== "no_answer")) await callers.attempt(nodes[1], call);
    },
  },
};
