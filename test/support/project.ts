// A temporary folder with a remit.yaml, and the built command line run inside it.

import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { dump, storeVariables } from "./postgres.ts";
import { NodeProcess, parseJsonLines, tempFolder } from "./resources.ts";

export const CLI = fileURLToPath(new URL("../../dist/bin/remit.js", import.meta.url));

export interface ProjectOptions {
  /** Further files, by path within the project. */
  files?: Record<string, string>;
  /** Added to the environment of every command. */
  env?: Record<string, string>;
  /** The folder to hold both `project` and `state`; a new one by default. */
  root?: string;
}

export class Project {
  readonly folder: string;
  readonly state: string;
  readonly env: NodeJS.ProcessEnv;

  constructor(yaml: string, { files, env, root = tempFolder() }: ProjectOptions = {}) {
    this.folder = join(root, "project");
    this.state = join(root, "state");
    // A developer's own REMIT_DATABASE_URL must never be written to by a test.
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("REMIT_"));
    this.env = { ...Object.fromEntries(inherited), REMIT_STATE: this.state, ...storeVariables(root), ...env };
    for (const [name, text] of Object.entries({ "remit.yaml": yaml, ...files })) this.write(name, text);
  }

  path(name: string) {
    return join(this.folder, name);
  }

  read(name: string) {
    return readFileSync(this.path(name), "utf8");
  }

  write(name: string, text: string) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), text);
  }

  /** All that the state's files and the store hold, as text. */
  stored() {
    const files = readdirSync(this.state, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1"));
    const url = this.env.REMIT_DATABASE_URL;
    return files.join() + (url ? dump(url) : "");
  }

  /** Starts `remit ARGS` without waiting for it. */
  spawn(...args: string[]) {
    return new NodeProcess([CLI, ...args], { cwd: this.folder, env: this.env });
  }

  /** Runs `remit ARGS` to its end, whatever its exit status. */
  async cli(...args: string[]) {
    // A short command ends before optimised code repays its compilation.
    const command = new NodeProcess(["--no-opt", CLI, ...args], { cwd: this.folder, env: this.env });
    command.child.stdin.end();
    const [status] = await once(command.child, "close");
    return { status, stdout: command.stdout, stderr: command.stderr };
  }

  /** Runs `remit ARGS`, which must succeed, and returns what it printed. */
  async succeed(...args: string[]) {
    const { status, stdout, stderr } = await this.cli(...args);
    expect(status, `remit ${args.join(" ")}: ${stderr}${stdout}`).toBe(0);
    return stdout.trim();
  }

  /** Journal records, filtered as by the options of `remit audit`: `audit({ run, kind: "call" })`. */
  async audit(filters: Record<string, string> = {}) {
    const options = Object.entries(filters).flatMap(([name, value]) => [`--${name}`, value]);
    return parseJsonLines(await this.succeed("audit", "--json", ...options));
  }
}
