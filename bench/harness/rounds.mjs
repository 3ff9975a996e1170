import { measure, percentile } from "./load.mjs";

function medians(samples) {
  const median = (figure) =>
    percentile(
      samples.map((sample) => sample[figure]),
      0.5,
    );
  return Object.fromEntries(Object.keys(samples[0]).map((figure) => [figure, median(figure)]));
}

/**
 * Warms each case up, then times them in turn, round after round, so that a busy spell on the machine
 * falls on all alike. A case is `{ name, server, prepare }`: `prepare` runs untimed before each round
 * and returns the action to time. Returns each case's median figures by name.
 */
export async function compare(cases, { callers, rounds, seconds, warmup }) {
  async function time({ name, server, prepare }, length) {
    try {
      return await measure(server, await prepare(), { callers, seconds: length });
    } catch (cause) {
      throw new Error(`${name}: ${cause.message}`, { cause });
    }
  }

  const samplers = cases.map((each) => [each.name, (warming) => time(each, warming ? warmup : seconds)]);
  return inTurns(rounds, Object.fromEntries(samplers));
}

/** Calls each sampler once with `true`, to warm up, and then once a round. Returns the median figures by name. */
export async function inTurns(rounds, samplers) {
  const cases = Object.entries(samplers).map(([name, take]) => ({ name, take, samples: [] }));
  for (const { take } of cases) await take(true);
  for (let round = 0; round < rounds; round++) {
    for (const { take, samples } of round % 2 ? cases.toReversed() : cases) samples.push(await take(false));
  }
  return Object.fromEntries(cases.map(({ name, samples }) => [name, medians(samples)]));
}
