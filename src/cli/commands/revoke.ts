import { listRevocations, restore, revoke } from "../../broker/revocations.ts";
import { loadConfig } from "../../config/load.ts";
import { ConfigError } from "../../config/problems.ts";
import type { ConfigSpec } from "../../config/schema.ts";
import type { RevocationTarget } from "../../model/grant.ts";
import { plural } from "../../model/text.ts";
import { type CommonOptions, print } from "../output.ts";
import { changeState, operatorName, withState } from "../with-state.ts";

type Kind = RevocationTarget["kind"];

export async function revokeTarget(options: CommonOptions, kind: Kind, id: string): Promise<void> {
  const revoked = await changeState({ ...options, mustExist: true }, ({ store }) =>
    revoke(store, { kind, id }, operatorName(), specIfSound(options.config)),
  );
  await print(
    options,
    revoked,
    `Revoked the ${kind} ${id}. That reached ${plural(revoked.grants, "live grant")}.`,
  );
}

export async function restoreTarget(options: CommonOptions, kind: Kind, id: string): Promise<void> {
  await changeState(options, ({ store }) => restore(store, { kind, id }, operatorName()));
  await print(
    options,
    { kind, id },
    `Restored the ${kind} ${id}. New grants are allowed; earlier ones stay as they are.`,
  );
}

export async function showRevocations(options: CommonOptions): Promise<void> {
  const revocations = await withState(options, ({ store }) => listRevocations(store));
  const lines = revocations.map(({ kind, id, revoked_at }) => `${revoked_at}  ${kind} ${id}`);
  await print(options, { revocations }, ...(lines.length > 0 ? lines : ["Nothing is revoked."]));
}

/** A mistake in the file must not stand in the way of a revocation. */
function specIfSound(file: string): ConfigSpec | undefined {
  try {
    return loadConfig(file).spec;
  } catch (error) {
    if (error instanceof ConfigError) return undefined;
    throw error;
  }
}
