import { readFileSync, statSync } from "node:fs";
import writeFileAtomic from "write-file-atomic";
import { DEFAULT_CONFIG_BYTES } from "../model/limits.ts";
import { messageOf } from "../model/text.ts";
import { ConfigError } from "./problems.ts";

/** Reads a file that people write. Undefined if there is none. */
export function readTextFile(path: string, shownAs = path): string | undefined {
  const maxBytes = Number(process.env.REMIT_CONFIG_BYTES) || DEFAULT_CONFIG_BYTES;
  const refuse = (cause: string, fix: string): ConfigError => new ConfigError({ file: shownAs, cause, fix });
  let bytes: Buffer | undefined;
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (stats.size <= maxBytes) bytes = readFileSync(path);
  } catch (error) {
    throw refuse(`The file cannot be read (${messageOf(error)}).`, "Check its path and permissions.");
  }
  if (!bytes)
    throw refuse(`The file is larger than ${maxBytes} bytes.`, "Split it, or raise REMIT_CONFIG_BYTES.");
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw refuse("The file is not UTF-8 text.", "Save it with the encoding UTF-8.");
  }
}

/** Readers see the old text or the new, never a part. */
export function writeTextFile(path: string, text: string, mode?: number): void {
  writeFileAtomic.sync(path, text, { mode });
}
