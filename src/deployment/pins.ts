/** Where pins come from: the lock file, else the state's memory of it, else, at the very first start, the servers. */
import { basename } from "node:path";
import type { Config } from "../config/load.ts";
import { formatLock, type Pins, parseLock } from "../config/lock.ts";
import { collectProblems, suggest } from "../config/problems.ts";
import { readTextFile, writeTextFile } from "../config/text-file.ts";
import type { JsonObject } from "../model/json.ts";
import type { SettingStore } from "../store/store.ts";
import { type Definitions, UpstreamFailure } from "../upstreams/upstream.ts";

export type Survey = ReadonlyMap<string, Definitions | UpstreamFailure>;

export async function readPins(config: Config, settings: SettingStore): Promise<Pins | undefined> {
  const name = basename(config.lockPath);
  const text = readTextFile(config.lockPath, name) ?? (await settings.get("pins"));
  return text === undefined ? undefined : parseLock(text, name);
}

export async function rememberPins(pins: Pins, settings: SettingStore): Promise<void> {
  const text = formatLock(pins);
  if ((await settings.get("pins")) !== text) await settings.set("pins", text);
}

export function writeLock(config: Config, pins: Pins): void {
  writeTextFile(config.lockPath, formatLock(pins));
}

/**
 * The declared tools as the servers offer them now. Those of a server that did not answer keep their pins.
 * A declared tool that its server lacks is an error, unless it is among `excused`.
 */
export function pinsFrom(config: Config, survey: Survey, earlier?: Pins, excused?: Pins): Pins {
  const pins = new Map<string, JsonObject>();
  collectProblems(config.placeOf, (report) => {
    for (const [server, { tools }] of Object.entries(config.spec.servers)) {
      const offered = survey.get(server);
      for (const name of Object.keys(tools)) {
        const id = `${server}.${name}`;
        const answered = offered && !(offered instanceof UpstreamFailure);
        const definition = answered ? offered.get(name) : earlier?.get(id);
        if (definition) pins.set(id, definition);
        else if (answered && !excused?.has(id)) {
          report(
            ["servers", server, "tools", name],
            `The server ${server} has no tool "${name}".`,
            suggest(name, offered.keys()),
          );
        }
      }
    }
  });
  return pins;
}
