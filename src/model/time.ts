import ms from "ms";

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** The first and last millisecond that a date or a time stands for. */
export interface Period {
  first: number;
  last: number;
}

const RFC_3339 = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d))?$/i;

/** Reads an RFC 3339 time, or a date as its whole day in UTC. A time without an offset is ambiguous. */
export function periodOf(text: string): Period | undefined {
  const [, date, time] = RFC_3339.exec(text) ?? [];
  const first = Date.parse(text);
  // Date.parse reads 30 February as a day in March.
  if (!date || Number.isNaN(first) || !rfc3339(Date.parse(date)).startsWith(date)) return undefined;
  return { first, last: time ? first : first + DAY_MS - 1 };
}

export function rfc3339(timeMs: number): string {
  return new Date(timeMs).toISOString();
}

export const DURATION = /^\d{1,9}(?:\.\d+)? ?(?:ms|s|m|h|d)$/;

export function durationMs(text: string): number {
  return Math.round(ms(text as ms.StringValue));
}

export function describeDuration(lengthMs: number): string {
  return ms(lengthMs, { long: true });
}
