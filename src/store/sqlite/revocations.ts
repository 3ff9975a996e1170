import type { Grant, Revocation, RevocationTarget } from "../../model/grant.ts";
import type { Transaction } from "./commits.ts";
import type { Database } from "./database.ts";
import { below, countLive, endGrants, type Selection } from "./standing.ts";

/** The revocation, if any, that forbids issuing `grant`. */
export function barOn(database: Database, grant: Grant): RevocationTarget | undefined {
  return database.get(
    "SELECT kind, id FROM revocations WHERE bars IN (?, ?, ?, ?, ?)",
    `${grant.run}/${grant.step}/`,
    `${grant.run}/`,
    `agent:${grant.agent}`,
    `user:${grant.user}`,
    grant.budget === undefined ? null : `budget:${grant.budget}`,
  );
}

export function revokedServers(database: Database): string[] {
  return database.all<{ id: string }>("SELECT id FROM revocations WHERE kind = 'server'").map(({ id }) => id);
}

export function listRevocations(database: Database): Revocation[] {
  return database.all("SELECT kind, id, revoked_at AS revokedAt FROM revocations ORDER BY revoked_at");
}

/** Which grants a target stands for, and the value of `bars` that keeps new ones out. */
function reachOf(
  database: Database,
  { kind, id }: RevocationTarget,
): (Selection & { bars: string }) | undefined {
  switch (kind) {
    case "grant":
    case "run": {
      const sql =
        kind === "grant"
          ? "SELECT lineage FROM grants WHERE id = ?"
          : "SELECT id || '/' AS lineage FROM runs WHERE id = ?";
      const lineage = database.get<{ lineage: string }>(sql, id)?.lineage;
      return lineage === undefined ? undefined : { ...below(lineage), bars: lineage };
    }
    case "server":
      return {
        where: "body ->> 'scopeHash' IN (SELECT hash FROM scopes WHERE instr(permits, ?))",
        parameters: [`"tool":"${id}.`],
        bars: `server:${id}`,
      };
    case "agent":
    case "user":
    case "budget":
      return { where: `${kind} = ?`, parameters: [id], bars: `${kind}:${id}` };
  }
}

export function revoke(
  database: Database,
  transaction: Transaction,
  target: RevocationTarget,
  declared: boolean,
): number | undefined {
  const reach = reachOf(database, target);
  if (!reach) return undefined;
  const live = countLive(database, reach, transaction.nowMs);
  if (live === 0 && !declared) return undefined;
  database.run(
    "INSERT OR IGNORE INTO revocations VALUES (?, ?, ?, ?)",
    target.kind,
    target.id,
    reach.bars,
    transaction.nowMs,
  );
  if (target.kind === "server") {
    transaction.standings.clear();
    database.run(
      "UPDATE grants SET revoked_servers = json_insert(coalesce(revoked_servers, '[]'), '$[#]', ?) WHERE ended IS NULL",
      target.id,
    );
  } else {
    endGrants(
      database,
      transaction,
      reach,
      target.kind === "grant" ? "it was revoked" : `its ${target.kind} was revoked`,
    );
  }
  return live;
}

export function restore(database: Database, { kind, id }: RevocationTarget): boolean {
  return database.run("DELETE FROM revocations WHERE kind = ? AND id = ?", kind, id).changes > 0;
}
