import type { Grant, RevocationTarget } from "../../model/grant.ts";
import type { Sql, Transaction } from "./engine.ts";
import { below, countLive, endGrants, type Selection } from "./standing.ts";

/** The revocation, if any, that forbids issuing `grant`. */
export function barOn(sql: Sql, grant: Grant): Promise<RevocationTarget | undefined> {
  return sql.get(
    "SELECT kind, id FROM revocations WHERE bars IN (?, ?, ?, ?, ?)",
    `${grant.run}/${grant.step}/`,
    `${grant.run}/`,
    `agent:${grant.agent}`,
    `user:${grant.user}`,
    grant.budget === undefined ? null : `budget:${grant.budget}`,
  );
}

/** Which grants a target stands for, and the value of `bars` that keeps new ones out. */
async function reachOf(
  sql: Sql,
  { kind, id }: RevocationTarget,
): Promise<(Selection & { bars: string }) | undefined> {
  switch (kind) {
    case "grant":
    case "run": {
      const query =
        kind === "grant"
          ? "SELECT lineage FROM grants WHERE id = ?"
          : "SELECT id || '/' AS lineage FROM runs WHERE id = ?";
      const lineage = (await sql.get<{ lineage: string }>(query, id))?.lineage;
      return lineage === undefined ? undefined : { ...below(lineage), bars: lineage };
    }
    case "server":
      return {
        where:
          "EXISTS (SELECT 1 FROM scopes WHERE hash = scope AND replace(' ' || servers, ?, '') <> ' ' || servers)",
        parameters: [` ${id} `],
        bars: `server:${id}`,
      };
    case "agent":
    case "user":
    case "budget":
      return { where: `${kind === "user" ? "person" : kind} = ?`, parameters: [id], bars: `${kind}:${id}` };
  }
}

export async function revoke(
  transaction: Transaction,
  target: RevocationTarget,
  declared: boolean,
): Promise<number | undefined> {
  const { kind, id } = target;
  const reach = await reachOf(transaction, target);
  if (!reach || (kind === "server" && id.includes(" "))) return undefined;
  const live = await countLive(transaction, reach);
  if (live === 0 && !declared) return undefined;
  await transaction.run(
    "INSERT INTO revocations VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
    kind,
    id,
    reach.bars,
    transaction.nowMs,
  );
  if (kind === "server")
    await transaction.run(
      "UPDATE grants SET revoked_servers = revoked_servers || ? WHERE ended IS NULL",
      `${id} `,
    );
  else await endGrants(transaction, reach, kind === "grant" ? "it was revoked" : `its ${kind} was revoked`);
  return live;
}
