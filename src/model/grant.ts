import { sha256 } from "./ids.ts";
import { canonicalJson, type Scalar } from "./json.ts";
import type { Login } from "./login.ts";
import type { Scope } from "./scope.ts";

export type Inputs = Record<string, Scalar | Scalar[]>;

/** Who a run acts as. */
export interface Actor {
  agent: string;
  user: string;
  tenant?: string;
  /** Where the user came from a token. */
  login?: Login;
}

export interface Run extends Actor {
  id: string;
  /** The thumbprint of the DPoP key to which its grants are bound. */
  jkt?: string;
  purpose?: string;
  /** For a hosted run: what finds it again, and the folder that its client works in. */
  hosted?: { key: string; workspace: string };
  inputs: Inputs;
  /** By `$found.TYPE`, the ids that the current step's grant was bound to. */
  found?: Inputs;
  step: string;
  /** The current step's grant. */
  grant: string;
  startedAt: number;
  endedAt?: number;
}

/** One sub-agent in a chain of delegations. */
export interface Link {
  grant: string;
  delegate?: boolean;
  /** What it reads stays out of its parent's labels, until its artifact is read. */
  isolated?: boolean;
  /** As a budget is written in the file. */
  budget?: unknown;
  /** By tool, where it has fewer than its parent. */
  calls: Record<string, number>;
}

export interface DelegationChain {
  /** The step's grant from which the chain began. */
  root: string;
  objective: string;
  done_when?: string;
  /** By tool, the count that the step's grant had. */
  stepCalls: Record<string, number>;
  /** From the first child to this grant itself. */
  links: Link[];
}

export interface Grant extends Actor {
  id: string;
  run: string;
  step: string;
  purpose?: string;
  budget?: string;
  policy: string;
  tokenId?: string;
  /** Its token counts only with a proof by the key that has this thumbprint. */
  jkt?: string;
  scopeHash: string;
  /** The narrower `allow` that was asked for, which a renewal asks for again. */
  requested?: unknown;
  /** For a grant that an approval issued. It has no token, and counts only beside a step's grant. */
  approval?: { plan: string; hash: string };
  delegation?: DelegationChain;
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
  const below = grant.approval ? [grant.id] : (grant.delegation?.links.map((link) => link.grant) ?? []);
  return `${[grant.run, grant.step, ...below].join("/")}/`;
}

/** What the references in the rules of the run's current step stand for. */
export function bindingsOf({ inputs, found }: Pick<Run, "inputs" | "found">): Inputs {
  return found ? { ...inputs, ...found } : inputs;
}

export function serverOf(toolId: string): string {
  return toolId.slice(0, toolId.indexOf("."));
}
