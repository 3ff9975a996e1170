import { pathToFileURL } from "node:url";
import { messageOf } from "../model/text.ts";
import type { Functions } from "../upstreams/function.ts";
import { usageError } from "./output.ts";

export async function importFunctions(file: string): Promise<Functions> {
  const fix = "Name a module that exports `functions`, as `open` takes them.";
  const { functions } = await import(pathToFileURL(file).href).catch((error: unknown) => {
    throw usageError(`${file} cannot be loaded: ${messageOf(error)}`, fix);
  });
  if (!functions) throw usageError(`${file} exports no \`functions\`.`, fix);
  return functions;
}
