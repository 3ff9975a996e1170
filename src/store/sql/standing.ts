/** Whether a grant is live is one row. A revocation writes to that row, so a restoration revives nothing. */
import type { Standing } from "../../model/grant.ts";
import type { Parameter, Sql, Transaction } from "./engine.ts";

export const READ_STANDING = "SELECT ended, revoked_servers FROM grants WHERE id = ?";

export interface StandingRow {
  ended: string | null;
  revoked_servers: string;
}

export function standingOf(row: StandingRow | undefined): Standing {
  if (!row) return { ended: "it is unknown", revokedServers: [] };
  return { ended: row.ended ?? undefined, revokedServers: row.revoked_servers.split(" ").slice(0, -1) };
}

export async function readStanding(sql: Sql, grant: string): Promise<Standing> {
  return standingOf(await sql.get(READ_STANDING, grant));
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

export function only(grant: string): Selection {
  return { where: "id = ?", parameters: [grant] };
}

/** An approval's grant waits for its call, through any number of renewals and steps. */
export function exceptApprovals({ where, parameters }: Selection): Selection {
  return { where: `${where} AND plan IS NULL`, parameters };
}

export const EVERY_GRANT: Selection = { where: "TRUE", parameters: [] };

export async function countLive(transaction: Transaction, { where, parameters }: Selection): Promise<number> {
  const sql = `SELECT count(*) AS live FROM grants WHERE ended IS NULL AND ${where} AND expires_at > ?`;
  return (await transaction.get<{ live: number }>(sql, ...parameters, transaction.nowMs))?.live ?? 0;
}

export async function endGrants(
  transaction: Transaction,
  { where, parameters }: Selection,
  why: string,
): Promise<void> {
  await transaction.run(`UPDATE grants SET ended = ? WHERE ended IS NULL AND ${where}`, why, ...parameters);
}
