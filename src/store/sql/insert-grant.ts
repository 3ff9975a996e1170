import { type Grant, lineageOf, type SealedScope, type Standing, serverOf } from "../../model/grant.ts";
import { stringifyJson } from "../../model/json.ts";
import type { Transaction } from "./engine.ts";

function listOfNames(names: Iterable<string>): string {
  return [...new Set(names)].map((name) => `${name} `).join("");
}

/** A new grant starts without the servers that are revoked now, and those that its parent has `lost`. */
export async function insertGrant(
  transaction: Transaction,
  grant: Grant,
  scope: SealedScope,
  lost: string[] = [],
): Promise<Standing> {
  if (!(await transaction.get("SELECT 1 FROM scopes WHERE hash = ?", scope.hash))) {
    const servers = listOfNames([...scope.permits.keys()].map(serverOf));
    await transaction.run(
      "INSERT INTO scopes VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
      scope.hash,
      servers,
      scope.text,
    );
  }
  const revoked = await transaction.all<{ id: string }>("SELECT id FROM revocations WHERE kind = 'server'");
  const revokedServers = [...new Set([...lost, ...revoked.map(({ id }) => id)])];
  await transaction.run(
    "INSERT INTO grants VALUES (?, NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    grant.id,
    listOfNames(revokedServers),
    grant.expiresAt,
    lineageOf(grant),
    grant.run,
    grant.agent,
    grant.user,
    grant.budget ?? null,
    grant.approval?.plan ?? null,
    scope.hash,
    stringifyJson(grant),
  );
  return { revokedServers };
}
