import type { Side } from "../../config/credential-schema.ts";

/** Which of a deployment's logins is meant. */
export interface LoginName {
  server: string;
  /** Set for a login that is written under `reads` or `writes`. */
  side?: Side;
  user?: string;
  tenant?: string;
}

/** What the store keeps it under. */
export function loginKey({ server, side, user, tenant }: LoginName): string {
  return side || user !== undefined ? JSON.stringify([server, side, tenant, user]) : server;
}

export function loginCommand({ server, side, user, tenant }: LoginName): string {
  const options = Object.entries({ user, tenant, for: side }).flatMap(([option, value]) =>
    value === undefined ? [] : [`--${option}`, shellWord(value)],
  );
  return ["remit login", server, ...options].join(" ");
}

/** A person pastes the command, and an orchestrator may have chosen the name. */
function shellWord(text: string): string {
  return /^[\w@.+:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
