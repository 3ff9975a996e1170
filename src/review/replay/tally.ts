/** The meters as they would have stood, had the journal's calls met other limits. */
import { LRUCache } from "lru-cache";
import { type Charge, leavesWindowAt, windowMsOf } from "../../model/meters.ts";
import { HOUR_MS } from "../../model/time.ts";
import type { PastCall, PastRun } from "./history.ts";

/** A call that is not sent says so within moments of its admission. */
const MOST_UNSETTLED = 2000;

interface Meter {
  used: bigint;
  /** For a window: amounts by when they stop counting, the oldest first. */
  slices?: Map<number, bigint>;
}

interface Held {
  meter: Meter;
  amount: bigint;
  leavesAt?: number;
}

export class Tally {
  readonly #runs = new WeakMap<PastRun, Map<string, Meter>>();
  readonly #windows = new Map<string, Meter>();
  readonly #unsettled = new LRUCache<string, Held[]>({ max: MOST_UNSETTLED });
  #sweepAt = 0;

  /** What the charge's meter would read with the charge on it. */
  readingWith(charge: Charge, call: PastCall): bigint {
    return this.#meterOf(charge, call).used + charge.amount;
  }

  add(charges: Charge[], call: PastCall): void {
    if (charges.length === 0) return;
    this.#sweep(call.timeMs);
    const held = charges.map((charge): Held => {
      const meter = this.#meterOf(charge, call);
      const windowMs = windowMsOf(charge.limit.span);
      const leavesAt = windowMs && leavesWindowAt(windowMs, call.timeMs);
      meter.used += charge.amount;
      if (leavesAt) meter.slices?.set(leavesAt, (meter.slices.get(leavesAt) ?? 0n) + charge.amount);
      return { meter, amount: charge.amount, leavesAt };
    });
    this.#unsettled.set(call.record.decision, held);
  }

  release(decision: string): void {
    for (const { meter, amount, leavesAt = 0 } of this.#unsettled.get(decision) ?? []) {
      const slice = meter.slices?.get(leavesAt);
      if (slice !== undefined) meter.slices?.set(leavesAt, slice - amount);
      if (slice !== undefined || !meter.slices) meter.used -= amount;
    }
    this.#unsettled.delete(decision);
  }

  #meterOf({ meter: name, limit }: Charge, { run, timeMs }: PastCall): Meter {
    const isWindow = limit.span !== "run";
    if (!isWindow && !this.#runs.has(run)) this.#runs.set(run, new Map());
    const meters = isWindow ? this.#windows : (this.#runs.get(run) as Map<string, Meter>);
    const meter = meters.get(name) ?? { used: 0n, slices: isWindow ? new Map() : undefined };
    meters.set(name, meter);
    dropOldSlices(meter, timeMs);
    return meter;
  }

  /** Windows of users who do not come back would pile up. */
  #sweep(timeMs: number): void {
    if (timeMs < this.#sweepAt) return;
    this.#sweepAt = timeMs + HOUR_MS;
    for (const [name, meter] of this.#windows) {
      dropOldSlices(meter, timeMs);
      if (meter.used === 0n) this.#windows.delete(name);
    }
  }
}

function dropOldSlices(meter: Meter, timeMs: number): void {
  for (const [leavesAt, amount] of meter.slices ?? []) {
    if (leavesAt > timeMs) return;
    meter.used -= amount;
    meter.slices?.delete(leavesAt);
  }
}
