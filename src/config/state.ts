import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import envPaths from "env-paths";

/** Holds the state of every deployment that REMIT_STATE does not move elsewhere. */
export function defaultStateRoot(): string {
  return envPaths("remit", { suffix: "" }).data;
}

/** The deployment's state folder, which only its owner can enter. */
export function openStateFolder(name: () => string, chosen = process.env.REMIT_STATE): string {
  const folder = chosen ? resolve(chosen) : join(defaultStateRoot(), name());
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}
