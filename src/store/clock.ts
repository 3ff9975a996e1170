/**
 * The time by which grants, plans and tokens expire. With a shared database it is the database's, so that nodes
 * need not agree among themselves, and a step of the local clock changes nothing.
 */

let anchor: { storeMs: number; monotonicMs: number } | undefined;

export function now(): number {
  return anchor ? Math.floor(anchor.storeMs + performance.now() - anchor.monotonicMs) : Date.now();
}

export function followStoreClock(storeMs: number): void {
  anchor = { storeMs, monotonicMs: performance.now() };
}
