import { type Charge, leavesWindowAt, windowMsOf } from "../../model/meters.ts";
import type { Database } from "./database.ts";

interface Tally {
  used: bigint;
  /** Reserved in this transaction, and not yet written. */
  added: bigint;
  /** For a window: when what is added now stops counting. */
  leavesAt: number | undefined;
}

/** The meters within one transaction. Each is read once and written once, however many calls it counts. */
export class Ledger {
  readonly #tallies = new Map<string, Tally>();

  constructor(
    private readonly database: Database,
    private readonly nowMs: number,
  ) {}

  /** All of the charges or, if one does not fit, none. No two of them may name one meter. */
  reserve(charges: Charge[]): boolean {
    for (const charge of charges) {
      const { used, added } = this.#tallyOf(charge);
      if (used + added + charge.amount > charge.limit.most) return false;
    }
    for (const charge of charges) this.#tallyOf(charge).added += charge.amount;
    return true;
  }

  release(charges: Charge[], reservedAtMs: number): void {
    for (const charge of charges) {
      const tally = this.#tallyOf(charge);
      const windowMs = windowMsOf(charge.limit.span);
      if (windowMs !== undefined) {
        const leavesAt = leavesWindowAt(windowMs, reservedAtMs);
        if (this.#sliceAmount(charge.meter, leavesAt) === undefined) continue;
        this.#addToSlice(charge.meter, leavesAt, -charge.amount);
      }
      tally.used -= charge.amount;
      this.#setUsed(charge.meter, tally.used);
    }
  }

  write(): void {
    for (const [meter, { used, added, leavesAt }] of this.#tallies) {
      if (added === 0n) continue;
      this.#setUsed(meter, used + added);
      if (leavesAt !== undefined) this.#addToSlice(meter, leavesAt, added);
    }
  }

  #tallyOf({ meter, limit }: Charge): Tally {
    let tally = this.#tallies.get(meter);
    if (tally) return tally;
    const windowMs = windowMsOf(limit.span);
    const used = BigInt(
      this.database.get<{ used: string }>("SELECT used FROM meters WHERE meter = ?", meter)?.used ?? 0,
    );
    tally =
      windowMs === undefined
        ? { used, added: 0n, leavesAt: undefined }
        : {
            used: this.#dropOldSlices(meter, used),
            added: 0n,
            leavesAt: leavesWindowAt(windowMs, this.nowMs),
          };
    this.#tallies.set(meter, tally);
    return tally;
  }

  #dropOldSlices(meter: string, used: bigint): bigint {
    const old = this.database.all<{ amount: string }>(
      "SELECT amount FROM meter_slices WHERE meter = ? AND leaves_at <= ?",
      meter,
      this.nowMs,
    );
    if (old.length === 0) return used;
    const rest = old.reduce((sum, { amount }) => sum - BigInt(amount), used);
    this.database.run("DELETE FROM meter_slices WHERE meter = ? AND leaves_at <= ?", meter, this.nowMs);
    this.#setUsed(meter, rest);
    return rest;
  }

  #setUsed(meter: string, used: bigint): void {
    this.database.run(
      "INSERT INTO meters VALUES (?, ?) ON CONFLICT DO UPDATE SET used = excluded.used",
      meter,
      String(used),
    );
  }

  #sliceAmount(meter: string, leavesAt: number): string | undefined {
    const sql = "SELECT amount FROM meter_slices WHERE meter = ? AND leaves_at = ?";
    return this.database.get<{ amount: string }>(sql, meter, leavesAt)?.amount;
  }

  #addToSlice(meter: string, leavesAt: number, change: bigint): void {
    const amount = BigInt(this.#sliceAmount(meter, leavesAt) ?? 0) + change;
    const sql =
      "INSERT INTO meter_slices VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET amount = excluded.amount";
    this.database.run(sql, meter, leavesAt, String(amount));
  }
}
