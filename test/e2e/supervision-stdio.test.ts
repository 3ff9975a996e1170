import { execFileSync } from "node:child_process";
import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { eventually, NodeProcess, onCleanup, Project, parseJsonLines } from "../support/index.ts";
import { launch, newFixture, pidsOf, running, stubborn } from "./processes.ts";
import { allowing } from "./remote.ts";

const STDIO = ["stdio", "--agent", "worker", "--user", "u0"];
const line = (message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`;
const opening = {
  protocolVersion: "2025-06-18",
  capabilities: {},
  clientInfo: { name: "test", version: "1" },
};
const HANDSHAKE =
  line({ id: 1, method: "initialize", params: opening }) + line({ method: "notifications/initialized" });
const CALL = line({ id: 3, method: "tools/call", params: { name: "local__work", arguments: {} } });

const answerTo = (remit, wanted) =>
  eventually(() => parseJsonLines(remit.stdout).find(({ id }) => id === wanted));
const expectCalled = (remit) => answerTo(remit, 3).toMatchObject({ result: { structuredContent: {} } });

async function pinned(servers) {
  const project = new Project(allowing(servers));
  await project.succeed("pin");
  return project;
}

test("a server starts at its first call, and what it prints never reaches standard output", async () => {
  const [fixture, unused] = [newFixture(), newFixture()];
  const noise = "data:text/javascript,console.log('a banner'); console.error('a warning')";
  const args = ["--import", noise, ...JSON.parse(fixture.args)];
  const project = await pinned({ local: { command: "node", args }, unused: launch(unused) });
  const starts = () => [fixture, unused].map((server) => pidsOf(server).length - 1);
  const remit = project.spawn(...STDIO);
  remit.child.stdin.write(HANDSHAKE + line({ id: 2, method: "tools/list" }));
  await answerTo(remit, 2).toMatchObject({
    result: { tools: [{ name: "local__work" }, { name: "unused__work" }] },
  });
  remit.child.stdin.write(CALL);
  await expectCalled(remit);
  expect(starts()).toEqual([1, 0]);
  await eventually(() => remit.stderr).toContain("local: a warning");
  expect(new Set(parseJsonLines(remit.stdout).map(({ jsonrpc }) => jsonrpc))).toEqual(new Set(["2.0"]));
});

describe.skipIf(process.platform === "win32")("Remit and its stubborn servers end", () => {
  test("when its input closes", async () => {
    const { spec, pids } = stubborn();
    const remit = (await pinned({ local: spec })).spawn(...STDIO);
    remit.child.stdin.write(HANDSHAKE + CALL);
    await expectCalled(remit);
    expect(running(pids())).toHaveLength(3);
    remit.child.stdin.end();
    await eventually(() => remit.child.exitCode).toBe(0);
    await eventually(() => running(pids())).toEqual([]);
  });

  test("when its parent dies, though its input stays open", async () => {
    const { spec, pids } = stubborn();
    const project = await pinned({ local: spec });
    execFileSync("mkfifo", [project.path("input")]);
    const input = openSync(project.path("input"), "r+");
    onCleanup(() => closeSync(input));
    const startRemit = `const stdio = [fs.openSync("input", "r"), "inherit", "ignore"];
      console.error(String(child_process.spawn(process.execPath, process.argv.slice(1), { stdio }).pid));`;
    const cli = join(import.meta.dirname, "../../dist/bin/remit.js");
    const parent = new NodeProcess(["-e", startRemit, cli, ...STDIO], {
      cwd: project.folder,
      env: project.env,
    });
    writeSync(input, HANDSHAKE + CALL);
    await expectCalled(parent);
    const family = () => running([Number.parseInt(parent.stderr, 10), ...pids()]);
    expect(family()).toHaveLength(4);
    await parent.stop("SIGKILL");
    await eventually(family).toEqual([]);
  });
});
