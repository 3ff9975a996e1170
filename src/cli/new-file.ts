import { existsSync } from "node:fs";
import { usageError } from "./output.ts";

/** Says at once what would otherwise be found only after the work. */
export function requireNewFile(file: string): void {
  if (existsSync(file))
    throw usageError(`${file} already exists.`, "Name a new file: Remit overwrites none.");
}
