// Folders and processes that are cleared away, newest first, when the test file ends.
import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

const cleanups: (() => unknown)[] = [];

afterAll(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export function onCleanup(cleanup: () => unknown) {
  cleanups.push(cleanup);
}

export function tempFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "remit-test-")));
  onCleanup(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** A Node.js child process and all that it has printed so far. */
export class NodeProcess {
  stdout = "";
  stderr = "";
  readonly child: ChildProcess;

  constructor(args: string[], options: SpawnOptions = {}) {
    this.child = spawn(process.execPath, args, options);
    for (const stream of ["stdout", "stderr"] as const) {
      this.child[stream].setEncoding("utf8").on("data", (chunk) => {
        this[stream] += chunk;
      });
    }
    onCleanup(() => this.stop());
  }

  firstLine() {
    return new Promise<string>((resolve, reject) => {
      this.child.stdout.on("data", () => this.stdout.includes("\n") && resolve(this.stdout.split("\n")[0]));
      this.child.on("close", (status) => reject(new Error(`Exited with ${status}: ${this.stderr}`)));
    });
  }

  async stop(signal: NodeJS.Signals = "SIGTERM") {
    if (this.child.kill(signal)) await once(this.child, "exit");
  }
}

export function parseJsonLines(text: string) {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
