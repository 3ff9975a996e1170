/** Whether a grant is live is one row. A revocation writes to that row, so a restoration revives nothing. */
import type { Standing } from "../../model/grant.ts";
import type { Transaction } from "./commits.ts";
import type { Database, Parameter } from "./database.ts";

export function readStanding(database: Database, grant: string): Standing {
  const row = database.get<{ ended: string | null; revoked_servers: string | null }>(
    "SELECT ended, revoked_servers FROM grants WHERE id = ?",
    grant,
  );
  if (!row) return { ended: "it is unknown", revokedServers: [] };
  return {
    ended: row.ended ?? undefined,
    revokedServers: row.revoked_servers ? JSON.parse(row.revoked_servers) : [],
  };
}

/** Some of the grants that have not ended. */
export interface Selection {
  where: string;
  parameters: Parameter[];
}

export function below(lineage: string): Selection {
  // "0" is the character after "/".
  return { where: "lineage >= ? AND lineage < ?", parameters: [lineage, `${lineage.slice(0, -1)}0`] };
}

export const EVERY_GRANT: Selection = { where: "TRUE", parameters: [] };

export function countLive(database: Database, { where, parameters }: Selection, nowMs: number): number {
  const sql = `SELECT count(*) AS live FROM grants WHERE ended IS NULL AND ${where} AND expires_at > ?`;
  return database.get<{ live: number }>(sql, ...parameters, nowMs)?.live ?? 0;
}

export function endGrants(
  database: Database,
  transaction: Transaction,
  { where, parameters }: Selection,
  why: string,
): void {
  transaction.standings.clear();
  database.run(`UPDATE grants SET ended = ? WHERE ended IS NULL AND ${where}`, why, ...parameters);
}
