import { SCENARIOS } from "../load/scenarios.mjs";

const LEAST_OF_EACH = 5;

/** What a trial has not seen enough of to prove anything. */
export function findGaps({ faults, without }, struck, tally) {
  const total = [...struck.values()].reduce((sum, count) => sum + count);
  // Without its safeguard, a refusal never comes.
  const endings = Object.entries(SCENARIOS).flatMap(([name, { needs }]) =>
    (without.length > 0 ? ["ok"] : needs).map((ending) => `${name} ${ending}`),
  );
  return [
    ...(total < faults ? [`only ${total} faults hit`] : []),
    ...[...struck].filter(([, count]) => count === 0).map(([name]) => `no fault "${name}" hit`),
    ...endings
      .filter((key) => (tally.get(key) ?? 0) < LEAST_OF_EACH)
      .map((key) => `fewer than ${LEAST_OF_EACH} calls ended as "${key}"`),
  ];
}
