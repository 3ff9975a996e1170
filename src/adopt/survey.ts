/** Starts each candidate as Remit will, and reads what it offers. No tool is called. */

import { existsSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { type Launch, resolveLaunches } from "../config/launch.ts";
import { ConfigError } from "../config/problems.ts";
import type { Variables } from "../config/variables.ts";
import { endpointOf } from "../model/hosts.ts";
import { asObject } from "../model/json.ts";
import { DEFAULT_LIMITS } from "../model/limits.ts";
import { ABOUT_SERVER } from "../model/protocol.ts";
import { Redactor } from "../model/secrets.ts";
import { type Definitions, UpstreamFailure } from "../upstreams/upstream.ts";
import { Upstreams } from "../upstreams/upstreams.ts";
import type { Candidate } from "./candidates.ts";
import { classify, type Declared, type Withheld } from "./classify.ts";
import { ASKS, parseDraft } from "./draft.ts";
import type { Left } from "./outcome.ts";
import { loadProfiles, matchProfile, type Profile } from "./profiles.ts";

export interface Surveyed extends Candidate {
  profile?: string;
  base?: string;
  /** Where a remote server is. */
  host?: string;
  definitions: Definitions;
  tools: Declared[];
  withheld: Withheld[];
  hasResources: boolean;
  hasPrompts: boolean;
}

export async function surveyAll(
  candidates: Candidate[],
  variables: Variables,
  configPath: string,
  timeoutMs: number,
): Promise<(Surveyed | Left)[]> {
  const profiles = loadProfiles();
  return Promise.all(
    candidates.map(async (candidate) => {
      const { entry, name, reach } = candidate;
      const unset = [...candidate.variables].find(([variable]) => !variables[variable]);
      if (unset)
        return { entry, reason: `It needs ${unset[1].forwarded}. Set ${unset[0]} where you run init.` };
      const redactor = new Redactor();
      let upstreams: Upstreams | undefined;
      try {
        const alone = { version: 1, name: "survey", servers: { [name]: { ...reach, asks: ASKS } } };
        const launch = resolveLaunches(
          parseDraft(configPath, JSON.stringify(alone)),
          variables,
          redactor,
        ).get(name) as Launch;
        upstreams = new Upstreams([{ ...launch, timeoutMs }], {
          limits: DEFAULT_LIMITS,
          redactor,
          log: () => {},
        });
        const { definitions } = await upstreams.get(name).open();
        return describe(candidate, launch, definitions, profiles);
      } catch (error) {
        if (error instanceof UpstreamFailure) return { entry, reason: redactor.text(error.describe(name)) };
        if (error instanceof ConfigError)
          return { entry, reason: error.problems.map(({ cause }) => cause).join(" ") };
        throw error;
      } finally {
        await upstreams?.close();
      }
    }),
  );
}

function describe(
  candidate: Candidate,
  { target }: Launch,
  definitions: Definitions,
  profiles: Profile[],
): Surveyed {
  const { capabilities, serverInfo } = asObject(definitions.get(ABOUT_SERVER));
  const words = target.kind === "command" ? [target.command, ...target.args] : [];
  const profile = matchProfile(profiles, words, asObject(serverInfo).name);
  const offered = [...definitions].filter(([name]) => name !== ABOUT_SERVER);
  const verdicts = offered.map(([name, definition]) =>
    candidate.isSwitchedOff(name)
      ? { name, reason: "switched off in the client" }
      : classify(name, definition, profile),
  );
  const written = "args" in candidate.reach ? (candidate.reach.args ?? []) : [];
  return {
    ...candidate,
    profile: profile?.id,
    base: profile?.base_from_args ? written.find(isFolder) : undefined,
    host: target.kind === "url" ? endpointOf(target.url.origin)?.host : undefined,
    definitions,
    tools: verdicts.filter((verdict) => "spec" in verdict),
    withheld: verdicts.filter((verdict) => "reason" in verdict),
    hasResources: asObject(capabilities).resources !== undefined,
    hasPrompts: asObject(capabilities).prompts !== undefined,
  };
}

function isFolder(path: string): boolean {
  return /^~(?:$|\/)/.test(path) || (isAbsolute(path) && existsSync(path) && statSync(path).isDirectory());
}
