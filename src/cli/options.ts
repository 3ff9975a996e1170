/** Readers for option values. */
import { InvalidArgumentError } from "commander";
import { DURATION, durationMs, periodOf } from "../model/time.ts";

export function readPort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("A port is a number from 0 to 65535.");
  return Number(text);
}

export function readCount(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Write a whole number, at least 1.");
  return Number(text);
}

export function readDuration(text: string): number {
  if (!DURATION.test(text) || durationMs(text) === 0)
    throw new InvalidArgumentError("Write a duration such as 30s, 15m or 2h.");
  return durationMs(text);
}

/** A date, a time, or how long ago. `edge` says which end of a date is meant. */
export function readTime(edge: "first" | "last"): (text: string) => number {
  return (text) => {
    const timeMs = DURATION.test(text) ? Date.now() - durationMs(text) : periodOf(text)?.[edge];
    if (timeMs === undefined)
      throw new InvalidArgumentError("Write 2026-03-01, 2026-03-01T09:00:00Z, or how long ago, as in 2h.");
    return timeMs;
  };
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
