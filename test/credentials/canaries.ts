import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";

/** Looks in the log, the journal, the lock file and every file of the state. */
export async function expectNowhere({ project, process }, secrets: string[]) {
  const files = readdirSync(project.state, { recursive: true }).map((name) => join(project.state, name));
  const written = [
    process.stdout,
    process.stderr,
    await project.succeed("audit", "--json"),
    project.read("remit.lock"),
    ...files.filter((file) => statSync(file).isFile()).map((file) => readFileSync(file, "latin1")),
  ].join();
  expect(secrets.length).toBeGreaterThan(0);
  expect(secrets.filter((secret) => written.includes(secret))).toEqual([]);
}
