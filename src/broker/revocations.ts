import { suggest } from "../config/problems.ts";
import type { ConfigSpec } from "../config/schema.ts";
import type { RevocationTarget } from "../model/grant.ts";
import { RequestError } from "../model/request-error.ts";
import { rfc3339 } from "../model/time.ts";
import { hasUnlistedUsers } from "../policy/identify.ts";
import type { Store } from "../store/store.ts";

export interface Revoked extends RevocationTarget {
  /** How many live grants it reached. */
  grants: number;
}

/**
 * Once this returns, no call is admitted under the target. `spec` serves only to catch a mistyped name,
 * which would otherwise stop nothing and look like success; without it, any name is taken.
 */
export async function revoke(
  store: Store,
  target: RevocationTarget,
  by: string,
  spec?: ConfigSpec,
): Promise<Revoked> {
  const names = spec && declaredNames(spec, target.kind);
  const record = { kind: "revocation", ...(await subjectsOf(store, target)), target, by } as const;
  const grants = await store.grants.revoke(target, names?.includes(target.id) ?? true, record);
  if (grants === undefined) {
    throw new RequestError(
      "not_found",
      `There is no ${target.kind} "${target.id}".${names?.length ? ` ${suggest(target.id, names)}` : ""}`,
    );
  }
  return { ...target, grants };
}

/** Allows new grants. Those that the revocation ended stay ended. */
export async function restore(store: Store, target: RevocationTarget, by: string): Promise<void> {
  if (
    !(await store.grants.restore(target, {
      kind: "restoration",
      ...(await subjectsOf(store, target)),
      target,
      by,
    }))
  ) {
    throw new RequestError("not_found", `The ${target.kind} "${target.id}" is not revoked.`);
  }
}

export async function listRevocations(store: Store): Promise<(RevocationTarget & { revoked_at: string })[]> {
  return (await store.grants.revocations()).map(({ kind, id, revokedAt }) => ({
    kind,
    id,
    revoked_at: rfc3339(revokedAt),
  }));
}

function declaredNames(spec: ConfigSpec, kind: RevocationTarget["kind"]): string[] | undefined {
  if (kind === "grant" || kind === "run") return undefined;
  if (kind === "user" && hasUnlistedUsers(spec)) return undefined;
  return Object.keys(spec[`${kind}s`]);
}

/** Lets the record be found with the others of its run, agent or user. */
async function subjectsOf(
  store: Store,
  { kind, id }: RevocationTarget,
): Promise<Record<string, string | undefined>> {
  if (kind === "grant") return { run: (await store.grants.grant(id))?.run, grant: id };
  return kind === "server" || kind === "budget" ? {} : { [kind]: id };
}
