/** From a client's file to remit.yaml, remit.lock and the stored secrets. The client's file is only read. */
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname } from "node:path";
import { resolveLaunches } from "../config/launch.ts";
import { readDeploymentName } from "../config/load.ts";
import { ConfigError } from "../config/problems.ts";
import { realPath } from "../config/real-path.ts";
import { overlay, storeSecrets } from "../config/stored-secrets.ts";
import { pinsFrom, rememberPins, writeLock } from "../deployment/pins.ts";
import { State } from "../deployment/state.ts";
import { isUnder } from "../model/conditions.ts";
import { sha256 } from "../model/ids.ts";
import { Redactor } from "../model/secrets.ts";
import { Policy } from "../policy/policy.ts";
import { type Adoption, saveAdoption } from "./adoption.ts";
import { type Candidate, candidatesIn } from "./candidates.ts";
import type { ClientFile } from "./client-file.ts";
import { parseDraft, renderDraft } from "./draft.ts";
import { type Left, toName } from "./outcome.ts";
import { type Surveyed, surveyAll } from "./survey.ts";
import type { Variable } from "./variables.ts";

export interface AdoptOptions {
  configPath: string;
  stateFolder: string;
  user: string;
  timeoutMs: number;
  /** Asks for a value that the client would ask for. It serves to start the server now, and is not kept. */
  askInput?: (reference: string) => Promise<string>;
}

export interface Drafted {
  servers: Surveyed[];
  left: Left[];
  /** The names of the secrets that were moved to the state folder. */
  secrets: string[];
  /** Absent if no server answered; then nothing was written. */
  adoption?: Adoption;
}

/** Two projects with one folder name must not share secrets, pins and budgets. */
export function deploymentNameFor(configPath: string): string {
  if (existsSync(configPath)) return readDeploymentName(configPath);
  return `${toName(basename(dirname(configPath)), "project")}-${sha256(configPath).slice(0, 8)}`;
}

export async function draftFrom(file: ClientFile, options: AdoptOptions): Promise<Drafted> {
  const { configPath, stateFolder, user } = options;
  const { candidates, left } = candidatesIn(file);
  if (secretsOf(candidates).length > 0) refuseStateInProject(stateFolder, dirname(configPath));
  const variables = {
    ...overlay({ ...valuesOf(candidates, "stored"), ...valuesOf(candidates, "current") }, process.env),
  };
  for (const [name, reference] of Object.entries(valuesOf(candidates, "forwarded"))) {
    if (reference.startsWith("${input:")) variables[name] ??= await options.askInput?.(reference);
  }
  const findings = await surveyAll(candidates, variables, configPath, options.timeoutMs);
  const servers = findings.filter((finding) => "tools" in finding);
  left.push(...findings.filter((finding) => "reason" in finding));
  if (servers.length === 0) return { servers, left, secrets: [] };

  const text = renderDraft({
    path: configPath,
    name: deploymentNameFor(configPath),
    user,
    clientFile: file.path,
    servers,
  });
  const config = parseDraft(configPath, text);
  const pins = pinsFrom(config, new Map(servers.map(({ name, definitions }) => [name, definitions])));
  // A draft that would not load stops here, before anything is written.
  new Policy(config, resolveLaunches(config, variables, new Redactor()), pins);

  const adoption = {
    clientFile: file.path,
    servers: servers.map((server) => ({
      name: server.name,
      entry: server.entry,
      forwarded: valuesOf([server], "forwarded"),
    })),
  };
  const state = await State.open(stateFolder);
  try {
    storeSecrets(stateFolder, valuesOf(servers, "stored"));
    saveAdoption(stateFolder, adoption);
    mkdirSync(config.folder, { recursive: true });
    writeFileSync(configPath, text, { flag: "wx" });
    await rememberPins(pins, state.store.settings);
    writeLock(config, pins);
  } finally {
    await state.close();
  }
  return { servers, left, secrets: secretsOf(servers), adoption };
}

function valuesOf(servers: Candidate[], key: Exclude<keyof Variable, "secret">): Record<string, string> {
  return Object.fromEntries(
    servers.flatMap(({ variables }) =>
      [...variables].flatMap(([name, { [key]: value }]) => (value ? [[name, value]] : [])),
    ),
  );
}

function secretsOf(servers: Candidate[]): string[] {
  return servers.flatMap(({ variables }) =>
    [...variables].flatMap(([name, { secret }]) => (secret ? [name] : [])),
  );
}

function refuseStateInProject(stateFolder: string, project: string): void {
  const [state, folder, home] = [stateFolder, project, homedir()].map((path) => realPath(path, project)) as [
    string,
    string,
    string,
  ];
  if (!process.env.REMIT_STATE || !isUnder(folder, state) || isUnder(folder, home)) return;
  throw new ConfigError({
    cause: `REMIT_STATE is inside ${project}, where the secrets and the backup could be committed or shared.`,
    fix: "Unset it, or name a folder outside the project.",
  });
}
