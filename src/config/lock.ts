/** remit.lock: each declared tool's definition, as it was when a person last accepted it. */
import { z } from "zod";
import { canonicalJson, type JsonObject, parseJson, prettyJson } from "../model/json.ts";
import { messageOf } from "../model/text.ts";
import { ConfigError } from "./problems.ts";

/** Definitions by `server.tool`. */
export type Pins = ReadonlyMap<string, JsonObject>;

const lockSchema = z.object({
  version: z.literal(1),
  tools: z.record(z.string(), z.looseObject({ name: z.string() })),
});

export function parseLock(text: string, file: string): Pins {
  const fix = "Restore it from version control, or delete it: the state remembers the pins.";
  let data: unknown;
  try {
    data = parseJson(text, 256);
  } catch (error) {
    throw new ConfigError({ file, cause: `The lock file is not JSON: ${messageOf(error)}`, fix });
  }
  if (!lockSchema.safeParse(data).success)
    throw new ConfigError({ file, cause: "This is not a lock file of version 1.", fix });
  return new Map(Object.entries((data as { tools: Record<string, JsonObject> }).tools));
}

export function formatLock(pins: Pins): string {
  const tools = Object.fromEntries([...pins].sort(([a], [b]) => (a < b ? -1 : 1)));
  return `${prettyJson({ version: 1, tools })}\n`;
}

export function sameDefinition(left: JsonObject | undefined, right: JsonObject | undefined): boolean {
  return canonicalJson(left) === canonicalJson(right);
}
