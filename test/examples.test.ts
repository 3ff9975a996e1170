import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";

test("the filesystem example goes as its README says", async () => {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "remit-test-")));
  const folder = join(scratch, "example");
  cpSync("examples/filesystem", folder, { recursive: true });
  const env = {
    ...process.env,
    PATH: resolve("node_modules/.bin") + delimiter + process.env.PATH,
    REMIT_STATE: join(scratch, "state"),
  };
  const remit = ["dist/bin/remit.js", "--config", join(folder, "remit.yaml")];
  const node = async (args: string[], more = {}) =>
    (await promisify(execFile)(process.execPath, args, { env: { ...env, ...more } })).stdout.trim();

  const server = spawn(process.execPath, [...remit, "serve", "--port", "0", "--json"], { env });
  const exited = once(server, "exit");
  onTestFinished(async () => {
    server.kill();
    await exited;
    rmSync(scratch, { recursive: true, force: true });
  });
  const [ready] = await once(createInterface(server.stdout), "line");

  const output = await node(["examples/filesystem/orchestrator.mjs"], {
    REMIT_URL: JSON.parse(ready).url,
    REMIT_CREDENTIAL: await node([...remit, "token", "--agent", "summariser"]),
  });
  expect(output.split("\n")).toEqual([
    "Tools: files__list_directory, files__read_text_file",
    "files/reports/q3.txt: Sales rose by a tenth in the third quarter.",
    `files/reports/../private/salaries.txt: Refused: in this step, path must be a path under ${join(folder, "files/reports")}.`,
  ]);

  // Only a call that was forwarded has an outcome.
  const records = (await node([...remit, "audit", "--json", "--tool", "files.read_text_file"])).split("\n");
  const verdicts = records.map((line) => JSON.parse(line)).map(({ kind, code }) => code ?? kind);
  expect(verdicts).toEqual(["call", "outcome", "argument_not_allowed"]);
});
