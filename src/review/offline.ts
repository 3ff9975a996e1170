/** A policy for reading, not for running. It needs no secret and no state, and starts no server. */
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Launch } from "../config/launch.ts";
import { Config, loadConfig, type ReadText } from "../config/load.ts";
import { type Pins, parseLock } from "../config/lock.ts";
import { ConfigError } from "../config/problems.ts";
import { readTextFile } from "../config/text-file.ts";
import { YamlFile } from "../config/yaml-file.ts";
import { Policy } from "../policy/policy.ts";

export function lockedPins(config: Config, read: ReadText = readTextFile): Pins | undefined {
  const name = basename(config.lockPath);
  const text = read(config.lockPath, name);
  return text === undefined ? undefined : parseLock(text, name);
}

export function offlinePolicy(config: Config, pins: Pins = new Map()): Policy {
  // Only where a server is matters here. A host that comes from a variable is not known.
  const launches = Object.entries(config.spec.servers).flatMap(([server, spec]): [string, Launch][] => {
    const url = URL.parse(spec.url ?? spec.http ?? "");
    if (!url || url.origin.includes("$")) return [];
    return [
      [
        server,
        { server, target: { kind: "url", url, headers: {} }, isolation: "user", timeoutMs: 0, asks: [] },
      ],
    ];
  });
  return new Policy(config, new Map(launches), pins);
}

/** One side of a comparison, not yet given a place on the disk. */
export interface Version {
  /** Its main file's name. */
  name: string;
  /** By the path from the main file's folder. */
  read(name: string): string | undefined;
  /** Where it is, if it is a file. */
  folder?: string;
}

/** `given` is a file, a git revision of `configFile`, or `REVISION:PATH` as git has it. */
export function versionAt(given: string, configFile: string): Version {
  if (existsSync(given)) {
    const folder = dirname(resolve(given));
    return { name: basename(given), folder, read: (name) => readTextFile(resolve(folder, name), name) };
  }
  const [revision = "", path] = given.split(/:(.*)/s);
  const cwd = path === undefined ? dirname(resolve(configFile)) : process.cwd();
  const git = (...args: string[]): string | undefined => {
    try {
      return execFileSync("git", args, { cwd, encoding: "utf8", stdio: "pipe", maxBuffer: 64 * 1024 * 1024 });
    } catch {
      return undefined;
    }
  };
  const commit = git("rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{commit}`)?.trim();
  if (!commit)
    throw new ConfigError({
      cause: `${given} is neither a file nor a git revision.`,
      fix: "Give a file, a revision such as HEAD~1, or REVISION:PATH.",
    });
  const folder =
    path === undefined
      ? "./"
      : /^\.\.?\//.test(path)
        ? `./${dirname(path)}/`
        : dirname(path) === "."
          ? ""
          : `${dirname(path)}/`;
  const pathOf = (name: string): string =>
    (folder.startsWith("./") ? "./" : "") + join(folder, name).replaceAll("\\", "/");
  return {
    name: basename(path ?? configFile),
    read: (name) => git("cat-file", "blob", `${commit}:${pathOf(name)}`)?.replace(/^\ufeff/, ""),
  };
}

/** Both sides are read as if they lay in one folder, so that equal relative paths are equal. */
export function policiesOf(versions: Version[], configFile: string): Policy[] {
  const folder = versions.findLast((version) => version.folder)?.folder ?? dirname(resolve(configFile));
  const loaded = versions.map(({ name, read }) => {
    const text = read(name);
    if (text === undefined)
      throw new ConfigError({
        cause: `That revision has no ${name}.`,
        fix: "Name the file with --config, or as REVISION:PATH.",
      });
    const readText: ReadText = (_path, file) => read(file);
    const config = new Config(new YamlFile(join(folder, name), name, text), readText);
    return { config, pins: lockedPins(config, readText) };
  });
  // A side without a lock file is judged by the other's, or by the deployment's own.
  const ownLock =
    existsSync(configFile) && !loaded.some(({ pins }) => pins)
      ? lockedPins(loadConfig(configFile))
      : undefined;
  return loaded.map(({ config, pins }) =>
    offlinePolicy(config, pins ?? loaded.find((other) => other.pins)?.pins ?? ownLock),
  );
}
