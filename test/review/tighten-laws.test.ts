// Random configurations and runs, decided by the real scopes, charges and ledger under a stopped clock.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Document, visit } from "yaml";
import { grantRecord } from "../../src/broker/grant-record.ts";
import { loadConfig } from "../../src/config/load.ts";
import { newCallRecord } from "../../src/gateway/call-log.ts";
import { Capability } from "../../src/gateway/capability.ts";
import { chargesFor, costOf, routeOf } from "../../src/gateway/charges.ts";
import type { Grant } from "../../src/model/grant.ts";
import { admits, covers, scopeOf } from "../../src/model/scope.ts";
import { offlinePolicy } from "../../src/review/offline.ts";
import { History } from "../../src/review/replay/history.ts";
import { replay } from "../../src/review/replay/replay.ts";
import { proposeTightening } from "../../src/review/tighten/tighten.ts";
import { stopClocks } from "../store/clock.ts";
import { issueFor, newStore } from "../store/support.ts";
import { tempFolder } from "../support/resources.ts";

const TOOLS = ["s.get_a", "s.get_b", "s.put", "s.pay"];
const ACTOR = { agent: "bot", user: "ann" };
const folder = tempFolder();

const rule = fc.record(
  { calls: fc.integer({ min: 1, max: 9 }), ttl: fc.constantFrom("1m", "4m", "9m") },
  { requiredKeys: [] },
);
const allow = fc.dictionary(fc.constantFrom(...TOOLS, "s.*", "s.get*", "s.p*"), rule, {
  minKeys: 1,
  noNullPrototype: true,
});
const limits = (most) => {
  const amount = fc.integer({ min: 1, max: most });
  return fc.record({ run: amount, minute: amount, hour: amount }, { requiredKeys: ["run"] });
};
const configurations = fc
  .record({
    steps: fc.tuple(allow, allow, allow),
    writes: limits(15),
    usd: limits(200),
    flowFrom: fc.integer({ min: 8, max: 16 }),
  })
  .map(({ steps: [one, two, three], writes, usd, flowFrom }) => {
    const pay = { effect: "write", spend: { arg: "amount", currency: "USD" } };
    const tools = { get_a: { effect: "read" }, get_b: { effect: "read" }, put: { effect: "write" }, pay };
    const steps = {
      one: { ttl: "10m", allow: one, next: ["two", "three"] },
      two: { allow: two, ttl: "20m" },
      three: { ttl: "10m", allow: three, next: ["two"] },
    };
    const spec = {
      version: 1,
      name: "laws",
      servers: { s: { command: "none", tools } },
      roles: { all: ["s.*"] },
      users: { ann: { roles: ["all"] } },
      budgets: { b: { writes, spend: { USD: usd } } },
      agents: { bot: { budget: "b", start: "one", steps } },
    };
    const document = new Document(spec, { aliasDuplicateObjects: false });
    visit(document, {
      Collection: (_key, node, path) => void Object.assign(node, { flow: path.length >= flowFrom }),
    });
    return `# Kept.\n${document}`;
  });
const calls = fc.array(
  fc.record({
    tool: fc.constantFrom(...TOOLS),
    amount: fc.integer({ min: 1, max: 30 }),
    waitS: fc.integer({ min: 0, max: 70 }),
  }),
  { maxLength: 6 },
);
const scripts = fc.array(fc.record({ one: calls, two: calls }, { requiredKeys: ["one"] }), {
  minLength: 3,
  maxLength: 6,
});

function policyOf(yaml) {
  writeFileSync(join(folder, "remit.yaml"), yaml);
  return offlinePolicy(loadConfig(join(folder, "remit.yaml")));
}

/** Returns the journal, and the calls that were allowed. With `only`, makes just those calls. */
async function play(policy, script, moveTo, only = undefined) {
  let nowMs = Date.UTC(2026, 0, 1);
  await moveTo(nowMs);
  const { store } = await newStore();
  await store.settings.registerPolicy(policy.version, policy.content, {
    kind: "policy",
    policy: policy.version,
  });
  const allowed = [];
  for (const [runIndex, run] of script.entries()) {
    let grant: Grant | undefined;
    for (const [name, made] of Object.entries(run)) {
      const step = policy.step("bot", name);
      const scope = policy.scopeFor(ACTOR, step, {});
      const issue = issueFor(
        { ...ACTOR, step: name, policy: policy.version, scopeHash: scope.hash, issuedAt: nowMs },
        grant,
      );
      await store.grants.issue({
        ...issue,
        scope,
        record: grantRecord(issue.grant, scope, grant ? "step" : "start"),
      });
      grant = issue.grant;
      for (const [index, { tool: id, amount, waitS }] of made.entries()) {
        nowMs += waitS * 1000;
        await moveTo(nowMs);
        const [decision, args] = [`${runIndex}/${name}/${index}`, { amount }];
        if (only?.includes(decision) === false) continue;
        if (!admits(scope.permits, { tool: id, args, nowMs, ageMs: nowMs - grant.issuedAt })) continue;
        const [capability, tool] = [new Capability(grant, scope, policy), policy.catalog.tools.get(id)];
        const charges = chargesFor(
          capability,
          routeOf(capability, tool, scope.permits.get(id)),
          costOf(capability, tool, args),
        );
        const record = { ...newCallRecord(grant, id), decision, allowed: true, checked: args };
        const verdict = await store.calls.admit({
          grants: [{ id: grant.id, revokedServers: 0 }],
          charges,
          durable: false,
          record,
        });
        if (verdict.kind === "admitted") allowed.push(decision);
      }
    }
  }
  return { history: await History.open(store, { folder }), allowed };
}

test("tighten never widens, and every call that was allowed still is", async () => {
  const moveTo = await stopClocks();
  const kinds = new Set();
  const law = fc.asyncProperty(
    configurations,
    scripts,
    fc.integer({ min: 1, max: 100 }),
    async (yaml, script, headroom) => {
      const before = policyOf(yaml);
      const { history, allowed } = await play(before, script, moveTo);
      const { files, changes, kept, replay } = await proposeTightening(history, before, {
        minRuns: 2,
        headroom,
      });
      // Each cut is sound by itself: neither the diff nor the replay has had to hold one back.
      expect(kept.filter((note) => note.startsWith("Not proposed"))).toEqual([]);
      expect(replay?.groups ?? []).toEqual([]);
      for (const { kind } of changes) kinds.add(kind);

      const after = policyOf(files[0]?.after ?? yaml);
      expect(after.config.main.text).toMatch(/^# Kept\./);
      for (const step of after.agent("bot").steps.values()) {
        const old = before.step("bot", step.name);
        const permits = [...after.scopeFor(ACTOR, step, {}).permits.values()];
        expect(covers(before.scopeFor(ACTOR, old, {}).permits, scopeOf(permits))).toBe(true);
        expect(old.next).toEqual(expect.arrayContaining(step.next));
        expect(step.ttlMs).toBeLessThanOrEqual(old.ttlMs);
      }
      for (const [quantity, limits] of before.budgets.get("b").limits) {
        for (const [index, { most }] of limits.entries())
          expect(after.budgets.get("b").limits.get(quantity)[index].most).toBeLessThanOrEqual(most);
      }
      expect((await play(after, script, moveTo, allowed)).allowed).toEqual(allowed);
    },
  );
  await fc.assert(law, { numRuns: Number(process.env.RUNS ?? 40) });
  expect([...kinds].sort()).toEqual(["budget", "calls", "lifetime", "steps", "tools"]);
});

test("a replay lists exactly the calls that the new version's scopes and ledger refuse", async () => {
  const moveTo = await stopClocks();
  const reasons = [];
  const law = fc.asyncProperty(configurations, configurations, scripts, async (oldYaml, newYaml, script) => {
    const [before, after] = [policyOf(oldYaml), policyOf(newYaml)];
    const { history, allowed } = await play(before, script, moveTo);
    const still = (await play(after, script, moveTo, allowed)).allowed;
    const { groups, unjudged } = await replay(history, before, after, Infinity);
    expect(unjudged).toBe(0);
    expect(groups.flatMap(({ decisions }) => decisions).sort()).toEqual(
      allowed.filter((id) => !still.includes(id)).sort(),
    );
    reasons.push(...groups.map(({ why }) => why));
  });
  await fc.assert(law, { numRuns: Number(process.env.RUNS ?? 40) });
  for (const reason of ["does not allow", "after its grant", "on calls", "per run", "per hour"])
    expect(reasons.join()).toContain(reason);
});
