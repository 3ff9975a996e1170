/** What an issuer said about a run's user. */
export interface Login {
  /** A name under `identity.users`. */
  issuer: string;
  /** The values of the roles claim that the file maps. The present mapping turns them into roles. */
  groups: string[];
  attributes: Record<string, string>;
  issuedAt: number;
  /** No grant outlives this. */
  holdsUntil: number;
}

/** The issuer's latest word counts, so an older token cannot bring back a role while a newer one holds. */
export function supersedes(offered: Login, held: Login | undefined, nowMs: number): boolean {
  if (!held || held.holdsUntil <= nowMs) return offered.holdsUntil > nowMs;
  return (offered.issuedAt - held.issuedAt || offered.holdsUntil - held.holdsUntil) > 0;
}
