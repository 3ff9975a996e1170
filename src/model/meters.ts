/** Meters count in whole units. Money is scaled, so that its arithmetic is exact too. */
import Big from "big.js";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "./time.ts";

export const WINDOWS_MS = { minute: MINUTE_MS, hour: HOUR_MS, day: DAY_MS } as const;
export const SPANS = ["run", "minute", "hour", "day"] as const;
export type Span = (typeof SPANS)[number];

export interface Limit {
  /** What is counted: `writes`, `spend.USD`, `destinations.example.com`, … */
  quantity: string;
  span: Span;
  /** Whose runs a window counts. */
  per: "budget" | "user" | "tenant";
  most: bigint;
  /** Where it is written, as `file:line`. */
  source: string;
}

/** An amount to reserve on one meter. */
export interface Charge {
  meter: string;
  amount: bigint;
  limit: Limit;
}

/** Why a charge does not fit. */
export interface Shortfall {
  charge: Charge;
  left: bigint;
  /** Absent if waiting will not help. */
  retryAfterMs?: number;
}

export function windowMsOf(span: Span): number | undefined {
  return span === "run" ? undefined : WINDOWS_MS[span];
}

/**
 * When a charge made now stops counting. Charges are kept in 600 slices a window, and leave with the end of
 * their slice: a little late, never early.
 */
export function leavesWindowAt(windowMs: number, nowMs: number): number {
  const sliceMs = windowMs / 600;
  return (Math.floor(nowMs / sliceMs) + 1) * sliceMs + windowMs;
}

export function meterOf(
  budget: string,
  limit: Limit,
  holder: { run?: string; user?: string; tenant?: string },
): string {
  if (limit.span === "run") return `${holder.run}/${limit.quantity}`;
  const shared = `${budget}/${limit.quantity}/${limit.span}`;
  if (limit.per === "budget") return shared;
  return `${shared}/${JSON.stringify(limit.per === "user" ? [holder.tenant, holder.user] : [holder.tenant])}`;
}

const MONEY_DIGITS = 18;
const DECIMAL = /^\d{1,40}(?:\.\d{1,40})?(?:e[+-]?\d{1,2})?$/i;

/** Reads a non-negative decimal that counts units of 10^-`minorDigits`. Dust is rounded up. */
export function moneyUnits(decimal: string, minorDigits = 0): bigint | undefined {
  if (!DECIMAL.test(decimal)) return undefined;
  return BigInt(new Big(decimal).times(`1e${MONEY_DIGITS - minorDigits}`).toFixed(0, Big.roundUp));
}

export function moneyText(units: bigint): string {
  return new Big(`${units}e-${MONEY_DIGITS}`).toFixed();
}

export function amountText(quantity: string, amount: bigint): string {
  return quantity.startsWith("spend.") ? moneyText(amount) : String(amount);
}
