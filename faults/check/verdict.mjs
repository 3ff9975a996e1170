import { CHECKS } from "./checks.mjs";
import { findGaps } from "./coverage.mjs";

const EXAMPLES = 3;

const listed = (counts) => counts.map(([name, count]) => `${name} ${count}`).join(", ");

function describeTrial({ struck, callers, sent, journal }) {
  const attempts = [...callers.calls.values()].flatMap((call) => call.attempts);
  const waits = attempts
    .filter(({ ending }) => ending === "store_unavailable")
    .map(({ startedAt, endedAt }) => Math.round(endedAt - startedAt))
    .sort((a, b) => a - b);
  const decisions = journal.flatMap(({ kind, decision }) => (decision ? `${kind} ${decision}` : []));
  const waitAt = (share) => waits[Math.floor(share * waits.length)];
  const tally = [...callers.tally].sort().map(([key, count]) => [...key.split(" "), count]);
  return [
    `${[...struck.values()].reduce((sum, count) => sum + count)} faults: ${listed([...struck])}`,
    `${attempts.length} calls made, ${sent.length} seen upstream, ${journal.length} journal records (${decisions.length - new Set(decisions).size} repeated)`,
    ...[...new Set(tally.map(([scenario]) => scenario))].map(
      (scenario) =>
        `  ${scenario}: ${listed(tally.filter(([name]) => name === scenario).map((row) => row.slice(1)))}`,
    ),
    ...(waits.length > 0
      ? [`${waits.length} refused as store_unavailable: p50 ${waitAt(0.5)} ms, p99 ${waitAt(0.99)} ms`]
      : []),
  ];
}

/** A trial of the product passes with no violation. One without safeguards passes if each is caught by its own check. */
export function judge(trial, evidence) {
  const violationsOf = (name) => [...CHECKS[name](evidence)];
  if (trial.without.length > 0) {
    const found = trial.without.map((name) => [name, violationsOf(name)]);
    return {
      passed: found.every(([, violations]) => violations.length > 0),
      lines: found.map(([name, { length, 0: first }]) =>
        length > 0 ? `${name}: caught ${length} times, as in: ${first}` : `${name}: NOT CAUGHT`,
      ),
    };
  }
  const failures = [
    ...Object.keys(CHECKS).flatMap((name) =>
      violationsOf(name)
        .map((violation, _index, all) => `VIOLATED ${name} (${all.length} in all): ${violation}`)
        .slice(0, EXAMPLES),
    ),
    ...findGaps(trial, evidence.struck, evidence.callers.tally).map((gap) => `UNPROVEN: ${gap}`),
  ];
  const passed = failures.length === 0;
  return {
    passed,
    lines: [...describeTrial(evidence), ...(passed ? [`held: ${Object.keys(CHECKS).join(", ")}`] : failures)],
  };
}
