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

  for (const each of cases) await time(each, warmup);
  const samples = new Map(cases.map(({ name }) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const each of round % 2 ? cases.toReversed() : cases) {
      samples.get(each.name).push(await time(each, seconds));
    }
  }
  return Object.fromEntries(cases.map(({ name }) => [name, medians(samples.get(name))]));
}
