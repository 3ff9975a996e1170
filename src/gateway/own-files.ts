/** The files through which an agent could change or read what Remit enforces. */
import { statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Config } from "../config/load.ts";
import { expandHome, realPath } from "../config/real-path.ts";
import { secretFiles } from "../config/secret-sources.ts";
import { defaultStateRoot } from "../config/state.ts";
import { isUnder } from "../model/conditions.ts";

/** Where MCP clients keep their list of servers. An entry added there would go round Remit. */
export const CLIENT_FILES = [
  ".mcp.json",
  ".claude.json",
  ".cursor/mcp.json",
  ".vscode/mcp.json",
  "Library/Application Support/Claude/claude_desktop_config.json",
  "Library/Application Support/Code/User/mcp.json",
  "AppData/Roaming/Claude/claude_desktop_config.json",
  "AppData/Roaming/Code/User/mcp.json",
  ".config/Claude/claude_desktop_config.json",
  ".config/Code/User/mcp.json",
];
const CLIENT_FILE_ANYWHERE =
  /[\\/](?:\.mcp\.json|\.(?:cursor|vscode)(?:[\\/]mcp\.json)?|claude_desktop_config\.json)$/i;

/** These systems usually ignore case, also in the name of a file that does not exist yet. */
const fold = (path: string): string => (process.platform === "linux" ? path : path.toLowerCase());

export class OwnFiles {
  /** Not even readable. `/proc` shows each process's environment. */
  readonly #sealed: string[];
  /** Readable, but not to be changed, moved or deleted. */
  readonly #fixed: string[];
  readonly #secrets: string[];

  constructor(config: Config, stateFolder: string, more: string[] = []) {
    const clientFiles = [config.folder, process.cwd(), homedir()].flatMap((folder) =>
      CLIENT_FILES.map((name) => join(folder, name)),
    );
    // Each path also as it is written: a folder that holds a link to the file holds the way to it.
    const withTargets = (paths: string[]): string[] => [
      ...new Set([...paths, ...paths.flatMap(targetOf)].map(fold)),
    ];
    this.#secrets = secretFiles(config);
    this.#sealed = withTargets([stateFolder, defaultStateRoot(), "/proc", ...this.#secrets]);
    this.#fixed = withTargets([
      ...config.sources.map(({ path }) => path),
      config.lockPath,
      ...clientFiles,
      ...config.spec.protect.map((path) => resolve(config.folder, expandHome(path))),
      ...more,
    ]);
  }

  /** `path` must be resolved. */
  forbids(resolved: string, changes: boolean): boolean {
    const path = fold(resolved);
    if (this.#sealed.some((folder) => isUnder(folder, path))) return true;
    // Rotation may have pointed a secret's link at another file.
    if (this.#secrets.some((secret) => isSameFile(secret, resolved))) return true;
    if (!changes) return false;
    const touchesOwn = [...this.#sealed, ...this.#fixed].some(
      (own) => isUnder(path, own) || isUnder(own, path),
    );
    return touchesOwn || CLIENT_FILE_ANYWHERE.test(path) || this.#isHardLink(resolved);
  }

  #isHardLink(path: string): boolean {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.nlink === 1) return false;
    return this.#fixed.flatMap(targetOf).some((own) => isSameFile(own, path));
  }
}

function isSameFile(one: string, other: string): boolean {
  const [first, second] = [one, other].map((path) => {
    try {
      return statSync(path, { bigint: true, throwIfNoEntry: false });
    } catch {
      // Such as a path that leads through a file.
      return undefined;
    }
  });
  return first !== undefined && first.ino === second?.ino && first.dev === second.dev;
}

function targetOf(path: string): string[] {
  try {
    return [realPath(path, process.cwd())];
  } catch {
    // No argument can resolve to it either.
    return [];
  }
}
