/** Values for `${NAME}` that are kept in the state folder, where no path argument reaches. */
import { statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { ConfigError } from "./problems.ts";
import { readTextFile, writeTextFile } from "./text-file.ts";
import type { Variables } from "./variables.ts";

export const OWNER_ONLY = 0o600;

export function secretsPath(stateFolder: string): string {
  return join(stateFolder, "secrets.json");
}

function readStoredSecrets(stateFolder: string): Record<string, string> {
  const file = secretsPath(stateFolder);
  const text = readTextFile(file);
  if (text === undefined) return {};
  if (process.platform !== "win32" && statSync(file).mode & 0o077)
    throw new ConfigError({
      file,
      cause: "Other accounts have access to this file.",
      fix: "Run `chmod 600` on it.",
    });
  try {
    return z.record(z.string(), z.string()).parse(JSON.parse(text));
  } catch {
    // The parser's own message would quote a secret.
    throw new ConfigError({
      file,
      cause: "This is not a JSON object of texts.",
      fix: 'Write it as { "NAME": "value" }.',
    });
  }
}

export function storeSecrets(stateFolder: string, secrets: Record<string, string>): void {
  const all = { ...readStoredSecrets(stateFolder), ...secrets };
  writeTextFile(secretsPath(stateFolder), `${JSON.stringify(all, null, 2)}\n`, OWNER_ONLY);
}

/** What `${NAME}` refers to in a deployment. */
export function variablesOf(stateFolder: string, environment: Variables = process.env): Variables {
  return overlay(readStoredSecrets(stateFolder), environment);
}

/** The environment has the last word, where it says anything. */
export function overlay(stored: Variables, environment: Variables): Variables {
  return { ...stored, ...Object.fromEntries(Object.entries(environment).filter(([, value]) => value)) };
}
