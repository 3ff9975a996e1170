/** Points the client at Remit, and back. What that takes is kept in the state folder, since entries hold secrets. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigError } from "../config/problems.ts";
import { OWNER_ONLY } from "../config/stored-secrets.ts";
import { readTextFile, writeTextFile } from "../config/text-file.ts";
import { sha256 } from "../model/ids.ts";
import { canonicalJson, type Json } from "../model/json.ts";
import { packageFile } from "../model/package-file.ts";
import { ClientFile, type Entry } from "./client-file.ts";
import { AGENT } from "./draft.ts";
import { unusedName } from "./outcome.ts";

const MAIN = fileURLToPath(packageFile("dist/bin/remit.js"));

export interface Adoption {
  clientFile: string;
  /** Each drafted server: its name in remit.yaml, its entry then, and what the client must hand on for it. */
  servers: { name: string; entry: Entry; forwarded: Record<string, string> }[];
  applied?: { remitEntry: string; moved: Entry[]; backup: string; writtenHash: string };
}

const recordPath = (stateFolder: string): string => join(stateFolder, "adoption.json");

export function readAdoption(stateFolder: string): Adoption | undefined {
  const text = readTextFile(recordPath(stateFolder));
  return text === undefined ? undefined : JSON.parse(text);
}

export function saveAdoption(stateFolder: string, adoption: Adoption): void {
  writeTextFile(recordPath(stateFolder), JSON.stringify(adoption), OWNER_ONLY);
}

/** Absolute paths, because a desktop client has neither the shell's PATH nor its working folder. */
export function remitEntry({ servers }: Adoption, configPath: string, stateFolder: string): object {
  const env = Object.assign({}, ...servers.map(({ forwarded }) => forwarded), { REMIT_STATE: stateFolder });
  const type = servers[0]?.entry.section.at(-1) === "servers" ? "stdio" : undefined;
  return {
    type,
    command: process.execPath,
    args: [MAIN, "stdio", "--agent", AGENT, "--config", configPath],
    env,
  };
}

/** Replaces the entries of those drafted servers that are `stillDeclared` by one for Remit. */
export function apply(
  adoption: Adoption,
  configPath: string,
  stateFolder: string,
  stillDeclared: string[],
): Adoption {
  const file = ClientFile.read(adoption.clientFile);
  const servers = adoption.servers.filter(({ name }) => stillDeclared.includes(name));
  const entries = file.entries();
  const moved = servers.map(({ entry }) => {
    const now = entries.find((other) => meaningOf(other) === meaningOf(entry));
    if (now) return now;
    throw new ConfigError({
      file: file.path,
      cause: `The server "${entry.name}" has changed since the draft was made.`,
      fix: `Move ${configPath} away, and run \`remit init\` again.`,
    });
  });
  const [first, ...rest] = moved;
  if (!first)
    throw new ConfigError({
      file: configPath,
      cause: "None of the drafted servers is left.",
      fix: "Move it away, and run `remit init` again.",
    });
  const name = unusedName("remit", "-", (wanted) => entries.some((entry) => entry.name === wanted));
  const { text } = rest
    .reduce((edited, entry) => edited.remove(entry.section, entry.name), file)
    .rewrite(first.section, first.name, name, remitEntry({ ...adoption, servers }, configPath, stateFolder));

  const backup = join(stateFolder, `client-backup-${sha256(file.text).slice(0, 8)}.json`);
  // Read again as it is, with any byte-order mark.
  writeTextFile(backup, readFileSync(file.path, "utf8"), OWNER_ONLY);
  const applied = { ...adoption, applied: { remitEntry: name, moved, backup, writtenHash: sha256(text) } };
  saveAdoption(stateFolder, applied);
  try {
    writeTextFile(file.path, text);
  } catch (error) {
    saveAdoption(stateFolder, adoption);
    throw error;
  }
  return applied;
}

/** Returns the names of the servers that it put back. One that the user has added again keeps its newer entry. */
export function undo({ applied, ...drafted }: Required<Adoption>, stateFolder: string): string[] {
  const file = ClientFile.readOrEmpty(drafted.clientFile);
  const { section } = applied.moved[0] as Entry;
  const missing = applied.moved.filter(({ name }) => !file.has(section, name));
  const sources = missing.map(({ source }) => source);
  if (sha256(file.text) === applied.writtenHash && existsSync(applied.backup))
    writeTextFile(file.path, readFileSync(applied.backup, "utf8"));
  else if (missing.length === 0) writeTextFile(file.path, file.remove(section, applied.remitEntry).text);
  else writeTextFile(file.path, file.replace(section, applied.remitEntry, sources).text);
  saveAdoption(stateFolder, drafted);
  return missing.map(({ name }) => name);
}

function meaningOf({ section, name, value }: Entry): string {
  return canonicalJson([section, name, value as Json]);
}
