import { type Grant, lineageOf, type SealedScope, type Standing } from "../../model/grant.ts";
import { stringifyJson } from "../../model/json.ts";
import type { Database } from "./database.ts";
import { revokedServers } from "./revocations.ts";

/** A new grant starts without the servers that are revoked now, and those that its parent has `lost`. */
export function insertGrant(
  database: Database,
  grant: Grant,
  scope: SealedScope,
  lost: string[] = [],
): Standing {
  if (!database.get("SELECT 1 FROM scopes WHERE hash = ?", scope.hash)) {
    database.run("INSERT INTO scopes VALUES (?, ?)", scope.hash, scope.text);
  }
  const servers = [...new Set([...lost, ...revokedServers(database)])];
  database.run(
    "INSERT INTO grants VALUES (?, NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    grant.id,
    servers.length > 0 ? JSON.stringify(servers) : null,
    grant.expiresAt,
    lineageOf(grant),
    grant.run,
    grant.agent,
    grant.user,
    grant.budget ?? null,
    grant.approval?.plan ?? null,
    stringifyJson(grant),
  );
  return { revokedServers: servers };
}
