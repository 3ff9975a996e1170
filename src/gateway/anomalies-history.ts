/** What is usual for an agent: the most calls that one of its runs makes in a minute. */
import { type Claim, claimFor } from "../broker/once.ts";
import type { AnomaliesSpec } from "../config/screen-schema.ts";
import { DAY_MS } from "../model/time.ts";
import type { Store } from "../store/store.ts";

export interface History {
  /** How many minutes had a call. */
  minutes: number;
  peak: number;
}

type BurstSpec = AnomaliesSpec["burst"];

const KEPT_MS = 90 * DAY_MS;
/** For each minute with a call. A peak halves in about 700 of them. */
const FADING = 0.999;
/** So that one burst does not make the next one usual. */
const MOST_GROWTH = 1.1;

export function withMinute({ minutes, peak }: History, busiest: number, spec: BurstSpec): History {
  const counted = minutes < spec.history ? busiest : Math.min(busiest, peak * MOST_GROWTH);
  return { minutes: minutes + 1, peak: Math.max(peak * FADING, counted) };
}

/** The most calls in a minute that are no burst. */
export function mostCalls({ minutes, peak }: History, spec: BurstSpec): number {
  return minutes < spec.history ? Infinity : Math.max(spec.calls, Math.ceil(peak * spec.times));
}

export async function readHistory(store: Store, agent: string): Promise<History> {
  const stored = await store.grants.recall(claimOf(agent).key);
  return stored ? JSON.parse(stored.reply) : { minutes: 0, peak: 0 };
}

export function keepHistory(store: Store, agent: string, history: History): Promise<void> {
  return store.calls.keep({ ...claimOf(agent), reply: JSON.stringify(history) }, KEPT_MS);
}

function claimOf(agent: string): Claim {
  return claimFor("history", agent, null) as Claim;
}
