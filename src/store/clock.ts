/**
 * The time by which grants, plans and tokens expire. With a shared database it is the database's, so that nodes
 * need not agree among themselves, and a step of the local clock changes nothing.
 */

let anchor: { storeMs: number; monotonicMs: number } | undefined;

export function now(): number {
  return anchor ? Math.floor(anchor.storeMs + performance.now() - anchor.monotonicMs) : Date.now();
}

/** The store read its clock some time after `askedAt`, so an answer that was slow to arrive sets nothing back. */
export function followStoreClock(storeMs: number, askedAt: number): void {
  const monotonicMs = performance.now();
  const estimateMs = anchor ? anchor.storeMs + monotonicMs - anchor.monotonicMs : storeMs;
  anchor = {
    storeMs: Math.min(Math.max(estimateMs, storeMs), storeMs + 1 + monotonicMs - askedAt),
    monotonicMs,
  };
}
