import { sha256 } from "./ids.ts";
import { canonicalJson, type Scalar } from "./json.ts";
import type { Scope } from "./scope.ts";

export type Inputs = Record<string, Scalar | Scalar[]>;

/** Who a run acts as. */
export interface Actor {
  agent: string;
  user: string;
  tenant?: string;
}

export interface Run extends Actor {
  id: string;
  purpose?: string;
  /** For a hosted run: what finds it again, and the folder that its client works in. */
  hosted?: { key: string; workspace: string };
  inputs: Inputs;
  step: string;
  /** The current step's grant. */
  grant: string;
  startedAt: number;
  endedAt?: number;
}

export interface Grant extends Actor {
  id: string;
  run: string;
  step: string;
  budget?: string;
  policy: string;
  tokenId?: string;
  scopeHash: string;
  /** The narrower `allow` that was asked for, which a renewal asks for again. */
  requested?: unknown;
  /** For a grant that an approval issued. It has no token, and counts only beside a step's grant. */
  approval?: { plan: string; hash: string };
  issuedAt: number;
  expiresAt: number;
}

/** What has happened to a grant since its issue. */
export interface Standing {
  /** Why it ended. */
  ended?: string;
  revokedServers: string[];
}

/** A scope with its stored form. Equal scopes are stored once, however many grants hold them. */
export interface SealedScope {
  permits: Scope;
  text: string;
  hash: string;
}

export function sealScope(permits: Scope): SealedScope {
  const text = canonicalJson([...permits.values()]);
  return { permits, text, hash: sha256(text) };
}

export const REVOCABLE_KINDS = ["grant", "run", "budget", "agent", "server", "user"] as const;

export interface RevocationTarget {
  kind: (typeof REVOCABLE_KINDS)[number];
  id: string;
}

export interface Revocation extends RevocationTarget {
  revokedAt: number;
}

/** A path on which a grant's renewals share its place, and everything that derives from it lies below. */
export function lineageOf(grant: Grant): string {
  return `${grant.run}/${grant.step}/${grant.approval ? `${grant.id}/` : ""}`;
}

export function serverOf(toolId: string): string {
  return toolId.slice(0, toolId.indexOf("."));
}
