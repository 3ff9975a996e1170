import { programFiles, resolveLaunch } from "../config/launch.ts";
import { loadConfig } from "../config/load.ts";
import { withSecrets } from "../config/secret-sources.ts";
import { variablesOf } from "../config/stored-secrets.ts";
import { OwnFiles } from "../gateway/own-files.ts";
import { Redactor } from "../model/secrets.ts";
import { Policy } from "../policy/policy.ts";
import { readApplied } from "./applied.ts";
import { readPins } from "./pins.ts";
import type { State } from "./state.ts";

/** The applied policy or, until there is one, that of the files. It starts no server, so a secret that is not set does no harm. */
export async function policyAtRest(
  file: string,
  state: State,
): Promise<{ policy: Policy; ownFiles: OwnFiles }> {
  const files = loadConfig(file);
  const applied = await readApplied(state.store.settings, files.folder);
  const config = applied?.config ?? files;
  const variables = withSecrets(config, variablesOf(state.folder), new Redactor(), { runsPrograms: false });
  const launches = new Map(
    Object.keys(config.spec.servers).map((server) => [
      server,
      resolveLaunch(config, server, variables, new Redactor(), () => {}),
    ]),
  );
  const pins = applied?.pins ?? (await readPins(config, state.store.settings)) ?? new Map();
  return {
    policy: new Policy(config, launches, pins),
    ownFiles: new OwnFiles(config, state.folder, programFiles(config, launches.values())),
  };
}
