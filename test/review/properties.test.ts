import fc from "fast-check";
import { expect, test } from "vitest";
import { moneyUnits } from "../../src/model/meters.ts";
import { worstCaseOf } from "../../src/review/check/worst-case.ts";
import { compare } from "../../src/review/diff/compare.ts";
import { policiesOf, versionAt } from "../../src/review/offline.ts";
import { KNOBS, openDesk, runs } from "./random-desk.ts";

const knobs = fc.record(KNOBS);
/** ROUNDS=20 searches that many times longer. */
const rounds = Number(process.env.ROUNDS ?? 1);
const timeout = 120_000 * rounds;

const policiesFor = (desks) =>
  policiesOf(
    desks.map(({ file }) => versionAt(file, file)),
    desks[0].file,
  );

/** Worked out from the file's knobs, apart from the ledger. */
function costOf({ price, recipients, refundEffect }, { tool, args }) {
  const addresses = recipients.flatMap((name) => args[name]?.split(",") ?? []);
  return {
    "spend.USD": moneyUnits(String({ "shop.get": price, "shop.refund": args.amount }[tool] ?? 0)),
    messages: BigInt(addresses.length),
    writes: BigInt(tool === "shop.refund" || tool === "mail.send"),
    irreversible: BigInt(tool === "shop.refund" && refundEffect === "irreversible"),
  };
}

test("no run exceeds the worst case", { timeout }, async () => {
  const seen = { boundsMet: 0, flows: 0, unattended: 0 };
  await fc.assert(
    fc.asyncProperty(knobs, runs, async (chosen, script) => {
      const desk = await openDesk(chosen);
      try {
        const [policy] = policiesFor([desk]);
        const worst = worstCaseOf(policy, policy.agent("clerk"));
        const day = {};
        for (const { user, confirms, actions } of script) {
          const run = await desk.start(user);
          const [used, read] = [{}, []];
          for (const action of actions) {
            const { happened, confirmed } = await desk.act(run, action, confirms);
            if (!happened || action.step) continue;
            const reach = worst.tools.find(({ step, tool }) => step === run.step && tool === action.tool);
            expect(reach?.effect).toMatch(/read|write|irreversible/);
            const cost = costOf(chosen, action);
            if (cost.irreversible && !confirmed) {
              expect(reach.withoutPerson).toBeDefined();
              seen.unattended++;
            }
            if (action.tool === "mail.send")
              expect([...Object.keys(reach.limits), ...(reach.free ?? [])]).toEqual(
                expect.arrayContaining(Object.keys(action.args)),
              );
            for (const bound of worst.bounds) {
              for (const [span, totals] of Object.entries({ run: used, day })) {
                totals[bound.quantity] = (totals[bound.quantity] ?? 0n) + cost[bound.quantity];
                if (bound[span] === undefined) continue;
                expect(totals[bound.quantity], `${bound.quantity} per ${span}`).toBeLessThanOrEqual(
                  bound[span],
                );
                if (cost[bound.quantity] && totals[bound.quantity] === bound[span]) seen.boundsMet++;
              }
            }
            for (const { label, step } of read) {
              const matches = (path) =>
                path.label === label &&
                path.to === action.tool &&
                path.steps[0] === step &&
                path.steps.at(-1) === run.step &&
                (confirmed || !path.approved);
              expect(worst.paths.some(matches), `${label} from ${step} to ${action.tool}`).toBe(true);
              if (action.tool.startsWith("mail.")) seen.flows++;
            }
            const brought = { "shop.get": ["card", ...chosen.shopLabels], "shop.refund": chosen.shopLabels };
            for (const label of brought[action.tool] ?? []) read.push({ label, step: run.step });
          }
        }
      } finally {
        await desk.close();
      }
    }),
    { numRuns: 30 * rounds, endOnFailure: true },
  );
  // Otherwise the runs never came near what is checked.
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(3);
});

/** The first action that only one desk allows. After it their histories differ, and so may their decisions. */
async function firstDifference(desks, script) {
  for (const { user, confirms, actions } of script) {
    const held = await Promise.all(desks.map((desk) => desk.start(user)));
    for (const action of actions) {
      const [one, other] = await Promise.all(
        desks.map((desk, index) => desk.act(held[index], action, confirms)),
      );
      if (one.happened !== other.happened) return { action, wider: one.happened ? 0 : 1 };
    }
  }
}

test("whenever NEW admits a call that OLD refuses, diff says that it widens", { timeout }, async () => {
  const pairs = fc
    .tuple(knobs, knobs, fc.constantFrom(...Object.keys(KNOBS)))
    .filter(([one, other, name]) => JSON.stringify(one[name]) !== JSON.stringify(other[name]))
    .map(([one, other, name]) => [one, { ...one, [name]: other[name] }]);
  const seen = { differences: 0, narrowings: 0 };
  await fc.assert(
    fc.asyncProperty(pairs, runs, async (pair, script) => {
      const desks = await Promise.all(pair.map(openDesk));
      try {
        const difference = await firstDifference(desks, script);
        if (!difference) return;
        const [wide, narrow] = policiesFor(difference.wider === 0 ? desks : desks.toReversed());
        const directions = (before, after) => compare(before, after).map(({ direction }) => direction);
        expect(directions(narrow, wide), JSON.stringify(difference)).toContain("widens");
        seen.differences++;
        if (!directions(wide, narrow).includes("widens")) seen.narrowings++;
      } finally {
        await Promise.all(desks.map((desk) => desk.close()));
      }
    }),
    { numRuns: 45 * rounds, endOnFailure: true },
  );
  // To call every change widening would pass, too.
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(3);
});
