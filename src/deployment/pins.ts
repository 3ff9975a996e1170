/** Where pins come from: the lock file, else the state's memory of it, else, at the very first start, the servers. */

import { basename } from "node:path";
import type { Config } from "../config/load.ts";
import { aboutId, formatLock, type Pins, parseLock } from "../config/lock.ts";
import { ownDefinitions } from "../config/own-tools.ts";
import { collectProblems, suggest } from "../config/problems.ts";
import { readTextFile, writeTextFile } from "../config/text-file.ts";
import { asObject, type JsonObject } from "../model/json.ts";
import { ABOUT_SERVER, TASKS_EXTENSION } from "../model/protocol.ts";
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
    for (const [server, spec] of Object.entries(config.spec.servers)) {
      if (ownDefinitions(spec)) continue;
      const offered = survey.get(server);
      const answered = offered && !(offered instanceof UpstreamFailure);
      const about = answered
        ? aboutServer(asObject(offered.get(ABOUT_SERVER)))
        : earlier?.get(aboutId(server));
      if (about) pins.set(aboutId(server), about);
      for (const name of Object.keys(spec.tools)) {
        const id = `${server}.${name}`;
        const definition = answered ? offered.get(name) : earlier?.get(id);
        if (definition) pins.set(id, definition);
        else if (answered && !excused?.has(id)) {
          report(
            ["servers", server, "tools", name],
            `The server ${server} has no tool "${name}".`,
            suggest(
              name,
              [...offered.keys()].filter((key) => key !== ABOUT_SERVER),
            ),
          );
        }
      }
    }
  });
  return pins;
}

/** Instructions go into a model's context just as descriptions do, so they are pinned too. */
export function aboutServer({ instructions, capabilities }: JsonObject): JsonObject | undefined {
  const { logging, completions, tasks, extensions } = asObject(capabilities);
  const features = Object.entries({
    logging,
    completions,
    tasks: tasks ?? asObject(extensions)[TASKS_EXTENSION],
  }).flatMap(([name, offered]) => (offered ? name : []));
  return instructions || features.length > 0
    ? { instructions: instructions || undefined, features }
    : undefined;
}
