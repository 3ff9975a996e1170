// Command servers whose processes a test can watch.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Fixture, parseJsonLines, tempFolder, tool } from "../support/index.ts";

export const newFixture = (does?) => new Fixture({ tools: { work: tool({}, does) } });
export const launch = (fixture, spec = {}) => ({ command: "node", args: JSON.parse(fixture.args), ...spec });
export const pidsOf = (fixture) => fixture.processes().map(({ pid }) => pid);

/** A zombie has ended, even where nothing collects it. */
export function running(pids) {
  const { stdout } = spawnSync("ps", ["-o", "pid=,stat=", "-p", pids.join()], { encoding: "utf8" });
  return stdout.split("\n").filter((line) => /\d +[^Z ]/.test(line));
}

export function stubborn() {
  const fixture = newFixture();
  const file = join(tempFolder(), "pids");
  const args = [join(import.meta.dirname, "../fixtures/stubborn.mjs"), file, ...JSON.parse(fixture.args)];
  return {
    spec: { command: "node", args },
    pids: () => [...parseJsonLines(readFileSync(file, "utf8")), ...pidsOf(fixture)],
  };
}
