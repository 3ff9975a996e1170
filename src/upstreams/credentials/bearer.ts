import type { Redactor } from "../../model/secrets.ts";
import { DAY_MS, MINUTE_MS, SECOND_MS } from "../../model/time.ts";
import { now } from "../../store/clock.ts";
import type { UpstreamFailure } from "../upstream.ts";

/** Covers the time between renewal and expiry, and a server's slow clock. */
const MASK_GRACE_MS = 10 * MINUTE_MS;

/** One identity's access token for one server. */
export interface Bearer {
  readonly accessToken: string | undefined;
  /** Changes when a person logs in anew, perhaps to another account. */
  readonly loginId?: string;
  /** Whether `accessToken` may be used without an `update`. */
  readonly isCurrent: boolean;
  /** Replaces a token that is about to expire, or that the server has `rejected`. Throws an UpstreamFailure. */
  update(rejected?: string): Promise<void>;
  /** What it means that the server takes none of its tokens. */
  refused(): UpstreamFailure;
  /** Resolves once the process can stop without losing a token. */
  settled?(): Promise<void>;
}

/** A little before a token that was just issued expires. */
export function renewalTime(lifeSeconds: number): number {
  const lifeMs = lifeSeconds * SECOND_MS;
  return now() + lifeMs - Math.min(lifeMs / 10, MINUTE_MS);
}

/** A token whose end is unknown is masked for a day after it was last held. */
export function maskToken(redactor: Redactor, token: string, renewAtMs?: number): void {
  const nowMs = now();
  const untilMs = renewAtMs === undefined ? nowMs + DAY_MS : Math.max(renewAtMs, nowMs) + MASK_GRACE_MS;
  redactor.addToken(token, untilMs, nowMs);
}
