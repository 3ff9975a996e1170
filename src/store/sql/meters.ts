/** Reads the ledger. Only an engine's admission adds to it. */
import { type Charge, type Shortfall, windowMsOf } from "../../model/meters.ts";
import { type Parameter, placeholders, type Sql } from "./engine.ts";

interface Reading {
  used: bigint;
  /** What will leave the window, the earliest first. */
  slices: { leavesAt: number; amount: bigint }[];
}

/** One statement, so that a meter and its slices are of the same moment. */
async function readMeters(
  sql: Sql,
  nowMs: number,
  where: string,
  parameters: Parameter[],
): Promise<Map<string, Reading>> {
  const rows = await sql.all<{
    meter: string;
    used: string;
    leaves_at: number | null;
    amount: string | null;
  }>(
    `SELECT meter, used, leaves_at, amount FROM meters LEFT JOIN meter_slices USING (meter) WHERE ${where} ORDER BY meter, leaves_at`,
    ...parameters,
  );
  const readings = new Map<string, Reading>();
  for (const { meter, used, leaves_at: leavesAt, amount } of rows) {
    const reading = readings.get(meter) ?? { used: BigInt(used), slices: [] };
    readings.set(meter, reading);
    if (leavesAt === null || amount === null) continue;
    if (leavesAt <= nowMs) reading.used -= BigInt(amount);
    else reading.slices.push({ leavesAt, amount: BigInt(amount) });
  }
  return readings;
}

export async function readUsage(sql: Sql, prefix: string, nowMs: number): Promise<Map<string, bigint>> {
  const readings = await readMeters(sql, nowMs, "meter >= ? AND meter < ?", [prefix, `${prefix}\u{10ffff}`]);
  return new Map([...readings].map(([meter, { used }]) => [meter, used]));
}

/** Of the charges that do not fit, the one with the longest wait. */
export async function readShortfall(
  sql: Sql,
  charges: Charge[],
  nowMs: number,
): Promise<Shortfall | undefined> {
  if (charges.length === 0) return undefined;
  const readings = await readMeters(
    sql,
    nowMs,
    `meter IN (${placeholders(charges)})`,
    charges.map(({ meter }) => meter),
  );
  let longest: Shortfall | undefined;
  for (const charge of charges) {
    const { used = 0n, slices = [] } = readings.get(charge.meter) ?? {};
    const left = charge.limit.most - used;
    if (charge.amount <= left) continue;
    let lacking = charge.amount - left;
    const enough = slices.find(({ amount }) => {
      lacking -= amount;
      return lacking <= 0n;
    });
    const shortfall = {
      charge,
      left: left < 0n ? 0n : left,
      retryAfterMs: enough && windowMsOf(charge.limit.span) && enough.leavesAt - nowMs,
    };
    if (shortfall.retryAfterMs === undefined) return shortfall;
    if (shortfall.retryAfterMs > (longest?.retryAfterMs ?? 0)) longest = shortfall;
  }
  return longest;
}
