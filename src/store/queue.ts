import { StoreError } from "./store.ts";

const MOST_WAITING = Number(process.env.REMIT_STORE_QUEUE) || 16_384;

/** Why one more operation may not wait for the store, if it may not. */
export function queueOverflow(waiting: number): StoreError | undefined {
  return waiting < MOST_WAITING
    ? undefined
    : new StoreError(`${MOST_WAITING} operations are waiting for the store (REMIT_STORE_QUEUE).`);
}
