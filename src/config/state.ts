import { join, resolve } from "node:path";
import envPaths from "env-paths";

/** Holds the state of every deployment that REMIT_STATE does not move elsewhere. */
export function defaultStateRoot(): string {
  return envPaths("remit", { suffix: "" }).data;
}

export function stateFolderOf(name: () => string, chosen = process.env.REMIT_STATE): string {
  return chosen ? resolve(chosen) : join(defaultStateRoot(), name());
}
