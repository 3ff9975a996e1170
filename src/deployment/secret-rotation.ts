import { unwatchFile, watchFile } from "node:fs";
import { type Launch, resolveLaunches } from "../config/launch.ts";
import { secretFiles } from "../config/secret-sources.ts";
import type { Variables } from "../config/variables.ts";
import { messageOf } from "../model/text.ts";
import type { Site } from "./site.ts";

const POLL_MS = 1000;

/** Gives the servers their new credentials when a secret's file changes. Returns what stops that. */
export function followSecretFiles(
  site: Pick<Site, "config" | "launches" | "redactor" | "upstreams" | "log">,
  variables: Variables,
): () => void {
  const { config, launches, redactor, upstreams, log } = site;
  const reread = (): void => {
    try {
      for (const [server, launch] of resolveLaunches(config, variables, redactor)) {
        // The policy has checked destinations and paths against the old place.
        if (placeOf(launch) === placeOf(launches.get(server) as Launch)) upstreams.relaunch(launch);
        else log(`A secret's file has moved the server ${server}. That takes a restart.`);
      }
    } catch (error) {
      log(`A secret's file has changed, and the old values stay in use. ${messageOf(error)}`);
    }
  };
  const files = secretFiles(config);
  for (const file of files) watchFile(file, { interval: POLL_MS, persistent: false }, reread);
  return () => {
    for (const file of files) unwatchFile(file, reread);
  };
}

function placeOf({ target }: Launch): string {
  return target.kind === "url" ? target.url.origin : "cwd" in target ? target.cwd : "";
}
