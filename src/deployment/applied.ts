/** Until the first `remit apply`, each process runs its own files. From then on, the store says which version runs. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { Config } from "../config/load.ts";
import type { Pins } from "../config/lock.ts";
import { ownDefinitions } from "../config/own-tools.ts";
import { ConfigError, collectProblems } from "../config/problems.ts";
import { YamlFile } from "../config/yaml-file.ts";
import { contentId } from "../model/ids.ts";
import { own, parseJson } from "../model/json.ts";
import { type Permit, type Scope, scopeOf } from "../model/scope.ts";
import { coversGrant, NOT_COVERED } from "../policy/coverage.ts";
import { type Content, contentOf, type Policy } from "../policy/policy.ts";
import { type SettingStore, StoreError } from "../store/store.ts";
import { readPins, rememberPins } from "./pins.ts";
import type { Site } from "./site.ts";

export interface Version {
  id: string;
  config: Config;
  pins: Pins;
}

/** The applied version, if there is one. Its relative paths start from `folder`. */
export async function readApplied(settings: SettingStore, folder: string): Promise<Version | undefined> {
  const id = await settings.get("applied");
  return id === undefined ? undefined : readVersion(settings, id, folder);
}

/** A version that has run, from the store's copy. */
export async function readVersion(settings: SettingStore, id: string, folder: string): Promise<Version> {
  const content = (await settings.policy(id)) ?? "";
  if (contentId("pol", content) !== id) throw new StoreError(`The store's copy of ${id} is damaged.`);
  const { main, files, pins } = parseJson(content, 512) as unknown as Content;
  const file = new YamlFile(join(folder, main), main, files[main] as string);
  return {
    id,
    config: new Config(file, (_path, name) => own(files, name)),
    pins: new Map(Object.entries(pins)),
  };
}

/** The configuration that decides, for a command that does not start anything. */
export async function configInForce(files: Config, settings: SettingStore): Promise<Config> {
  return (await readApplied(settings, files.folder))?.config ?? files;
}

/**
 * Whether the files are a version that the store has never seen. Without a lock file they are not: old files
 * with the pins that the store remembers would pass for new ones.
 */
export async function isUnseen(config: Config, settings: SettingStore): Promise<boolean> {
  const pins = existsSync(config.lockPath) && (await readPins(config, settings));
  return !!pins && (await settings.policy(contentId("pol", contentOf(config, pins)))) === undefined;
}

/** Makes the policy the applied one. Returns how many grants that ended, or undefined if it already was. */
export async function applyPolicy(site: Site, policy: Policy, by: string): Promise<number | undefined> {
  const { settings } = site.state.store;
  checkPinned(policy);
  checkNoSecrets(site, policy);
  await checkSameDeployment(policy.config, settings);
  const scopes = new LRUCache<string, Scope>({ max: 256 });
  const ended = await site.state.store.apply({
    version: policy.version,
    content: policy.content,
    covers(grant, run, scopeText) {
      const scope = scopes.get(grant.scopeHash) ?? scopeOf(parseJson(scopeText) as unknown as Permit[]);
      scopes.set(grant.scopeHash, scope);
      return coversGrant(policy, grant, run, scope);
    },
    why: NOT_COVERED,
    record: { kind: "policy", policy: policy.version, by },
  });
  await rememberPins(policy.pins, settings);
  return ended;
}

function checkPinned({ config, pins }: Policy): void {
  collectProblems(config.placeOf, (report) => {
    for (const [server, spec] of Object.entries(config.spec.servers)) {
      if (ownDefinitions(spec)) continue;
      for (const name of Object.keys(spec.tools).filter((tool) => !pins.has(`${server}.${tool}`)))
        report(
          ["servers", server, "tools", name],
          `${server}.${name} is not pinned.`,
          "Run `remit pin` first.",
        );
    }
  });
}

/** Nodes run the stored copy, so it must be whole, and the store must hold no secret. */
function checkNoSecrets({ redactor }: Site, { config, content }: Policy): void {
  if (redactor.text(content) === content) return;
  const cause = "This holds a secret, or the value of a variable, and an applied version is stored as it is.";
  const fix = "Write ${NAME} in its place, and set NAME on every node.";
  const places = config.sources.flatMap(({ name, text }) =>
    text
      .split("\n")
      .flatMap((line, index) => (redactor.text(line) === line ? [] : { file: name, line: index + 1 })),
  );
  throw new ConfigError(
    ...(places.length > 0 ? places : [{ file: config.lockPath }]).map((place) => ({ ...place, cause, fix })),
  );
}

async function checkSameDeployment(config: Config, settings: SettingStore): Promise<void> {
  const { name } = (await configInForce(config, settings)).spec;
  if (name === config.spec.name) return;
  throw new ConfigError({
    ...config.placeOf(["name"]),
    cause: `This store belongs to the deployment "${name}".`,
    fix: "Keep that name, or check REMIT_STATE and REMIT_DATABASE_URL.",
  });
}
