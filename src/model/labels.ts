import type { Grant } from "./grant.ts";

/** A label that a run holds, and the call that brought it. */
export interface HeldLabel {
  label: string;
  tool: string;
  decision: string;
}

/** Labelled data going to one place: a host, an address, or else a server. */
export interface Release {
  label: string;
  to: string;
}

/**
 * Whose labels count for a grant: its run's, and those of each isolated sub-agent above it. What it reads goes
 * to the last of them.
 */
export function labelHolders({ run, delegation }: Grant): string[] {
  return [run, ...(delegation?.links.flatMap(({ grant, isolated }) => (isolated ? grant : [])) ?? [])];
}

export function includesRelease(releases: Release[] | undefined, { label, to }: Release): boolean {
  return releases?.some((other) => other.label === label && other.to === to) ?? false;
}
