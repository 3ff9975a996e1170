// The ledger against a reference that keeps every charge and adds them up anew each time.
import fc from "fast-check";
import { expect, test } from "vitest";
import { stopClocks } from "./clock.ts";
import { admit, charge, newGrant, newStore } from "./support.ts";

const METERS = [
  { span: "run", most: 40, windowMs: Infinity },
  { span: "minute", most: 6, windowMs: 60_000 },
  { span: "hour", most: 15, windowMs: 3_600_000 },
];

class Reference {
  held = [];

  constructor(public nowMs: number) {}

  /** A charge counts for its window, and then to the end of the six-hundredth of it in which it fell. */
  used(meter, atMs = this.nowMs) {
    const { windowMs } = METERS[meter];
    const sliceMs = windowMs / 600;
    return this.held
      .filter(
        (call) => windowMs === Infinity || atMs < call.atMs - (call.atMs % sliceMs) + sliceMs + windowMs,
      )
      .reduce((sum, { amounts }) => sum + (amounts[meter] ?? 0), 0);
  }

  fits(amounts, atMs = this.nowMs) {
    return METERS.every(({ most }, meter) => this.used(meter, atMs) + (amounts[meter] ?? 0) <= most);
  }
}

const chargesOf = ({ prefix }, amounts) =>
  METERS.flatMap(({ span, most }, meter) =>
    amounts[meter] === null ? [] : charge(prefix + meter, amounts[meter], most, span),
  );

const command = (label, run) => ({
  check: () => true,
  toString: () => label,
  async run(model, real) {
    await run(model, real);
    const usage = await real.stores[0].calls.usage(real.prefix);
    expect(METERS.map((_, meter) => Number(usage.get(real.prefix + meter) ?? 0))).toEqual(
      METERS.map((_, meter) => model.used(meter)),
    );
  },
});

/** The calls share one commit. */
const admitAll = ([connection, calls]) =>
  command(`admit ${JSON.stringify(calls)} on ${connection}`, async (model, real) => {
    const verdicts = await Promise.all(
      calls.map((amounts) => admit(real.stores[connection], real.grant, chargesOf(real, amounts))),
    );
    for (const [nth, amounts] of calls.entries()) {
      const { kind } = verdicts[nth];
      expect(kind).toBe(model.fits(amounts) ? "admitted" : "over_limit");
      if (kind === "admitted") model.held.push({ amounts, atMs: model.nowMs });
    }
    // A refusal's details are those after the commit.
    for (const [nth, amounts] of calls.entries()) {
      const { shortfall } = verdicts[nth];
      if (verdicts[nth].kind === "admitted") continue;
      const meter = Number(shortfall.charge.meter.at(-1));
      expect(Number(shortfall.left)).toBe(METERS[meter].most - model.used(meter));
      // The time to retry is the first at which the whole call fits.
      const retryAtMs = model.nowMs + (shortfall.retryAfterMs ?? Infinity);
      expect(model.fits(amounts, retryAtMs)).toBe(retryAtMs < Infinity);
      expect(model.fits(amounts, retryAtMs - 1)).toBe(false);
    }
  });

const release = ([connection, nth]) =>
  command(`release ${nth} on ${connection}`, async (model, real) => {
    if (model.held.length === 0) return;
    const [{ amounts, atMs }] = model.held.splice(nth % model.held.length, 1);
    await real.stores[connection].calls.settle({
      release: { charges: chargesOf(real, amounts), atMs },
      record: { kind: "outcome" },
    });
  });

const wait = (ms) =>
  command(`wait ${ms}`, (model, { moveTo }) => {
    model.nowMs += ms;
    return moveTo(model.nowMs);
  });

test("two connections to the ledger agree with the reference", async () => {
  const { store, open, url } = await newStore();
  const moveTo = await stopClocks(url);
  const startMs = Date.UTC(2030, 0);
  await moveTo(startMs);
  const real = { stores: [store, await open()], moveTo, grant: await newGrant(store) };
  const connection = fc.nat(1);
  const amount = fc.option(fc.nat(7));
  const calls = fc.array(fc.tuple(amount, amount, amount), { minLength: 1, maxLength: 4 });
  const commands = [
    fc.tuple(connection, calls).map(admitAll),
    fc.tuple(connection, fc.nat(20)).map(release),
    fc.constantFrom(1, 99, 100, 30_000, 59_999, 60_000, 60_100, 1_800_000, 3_600_000).map(wait),
  ];
  let trial = 0;
  await fc.assert(
    fc.asyncProperty(fc.commands(commands, { maxCommands: 40, size: "max" }), async (sequence) => {
      await moveTo(startMs);
      const setup = () => ({ model: new Reference(startMs), real: { ...real, prefix: `${trial++}/` } });
      return fc.asyncModelRun(setup, sequence);
    }),
  );
});
