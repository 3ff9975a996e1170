import { type CommonOptions, print } from "../output.ts";
import { changeState, operatorName } from "../with-state.ts";

export async function rotate(options: CommonOptions & { compromised?: boolean }): Promise<void> {
  const { compromised = false } = options;
  const key = await changeState(options, ({ keyring }) => keyring.rotate(compromised, operatorName()));
  const effect = compromised ? "Every earlier token and credential is void." : "Live tokens keep working.";
  await print(options, { key, compromised }, `Remit now signs with ${key}. ${effect}`);
}

export async function reseal(options: CommonOptions): Promise<void> {
  await changeState({ ...options, mustExist: true }, ({ sealer }) => sealer.reseal(operatorName()));
  await print(
    options,
    { resealed: true },
    "Only the current master key opens the store now. Earlier backups still need theirs.",
  );
}
