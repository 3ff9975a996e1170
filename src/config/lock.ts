/** remit.lock: each declared tool's definition, as it was when a person last accepted it. */

import * as z from "zod";
import { serverOf } from "../model/grant.ts";
import { canonicalJson, type JsonObject, parseJson, prettyJson } from "../model/json.ts";
import { ABOUT_SERVER } from "../model/protocol.ts";
import { messageOf } from "../model/text.ts";
import { ConfigError } from "./problems.ts";

/** Definitions by `server.tool`. Under `server.` are the server's own instructions and features, if it has any. */
export type Pins = ReadonlyMap<string, JsonObject>;

const lockSchema = z.object({
  version: z.literal(1),
  tools: z.record(z.string(), z.looseObject({ name: z.string() })),
  servers: z.record(z.string(), z.looseObject({})).optional(),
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
  const { tools, servers = {} } = data as Record<"tools" | "servers", Record<string, JsonObject>>;
  return new Map([
    ...Object.entries(tools),
    ...Object.entries(servers).map(([server, about]) => [aboutId(server), about] as const),
  ]);
}

export function formatLock(pins: Pins): string {
  const sorted = [...pins].sort(([a], [b]) => (a < b ? -1 : 1));
  const isAbout = ([id]: [string, JsonObject]): boolean => id === aboutId(serverOf(id));
  const servers = sorted.filter(isAbout).map(([id, about]) => [serverOf(id), about]);
  const tools = Object.fromEntries(sorted.filter((pin) => !isAbout(pin)));
  return `${prettyJson({ version: 1, servers: servers.length > 0 ? Object.fromEntries(servers) : undefined, tools })}\n`;
}

export function aboutId(server: string): string {
  return `${server}.${ABOUT_SERVER}`;
}

/** `execution` tells how a tool runs as a task, and a server omits it in the stateless revision. */
export function sameDefinition(left: JsonObject | undefined, right: JsonObject | undefined): boolean {
  const [a, b] = [left, right].map((definition) =>
    canonicalJson(definition && { ...definition, execution: undefined }),
  );
  return a === b;
}
