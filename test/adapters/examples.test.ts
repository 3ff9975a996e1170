import { execFile } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { tempFolder } from "../support/index.ts";

/** In place, since an example imports the package by its name. */
async function runExample(folder, file) {
  const clear = () => {
    for (const left of ["calls.log", "remit.lock"]) rmSync(`${folder}/${left}`, { force: true });
  };
  clear();
  onTestFinished(clear);
  const env = { PATH: process.env.PATH, REMIT_STATE: tempFolder() };
  const { stdout } = await promisify(execFile)(process.execPath, [`${folder}/${file}`], { env });
  return { stdout, received: readFileSync(`${folder}/calls.log`, "utf8").trim().split("\n") };
}

const READ = 'get_order {"order_id":"A-17"}';
const REFUND = 'refund {"order_id":"A-17","amount":160}';

test.each([
  ["examples/ai-sdk", "agent.mjs", [READ, REFUND]],
  [
    "examples/langgraph",
    "graph.mjs",
    [READ, 'add_note {"order_id":"A-17","text":"Arrived damaged."}', REFUND],
  ],
])("%s is refused another order, asks, and refunds once", async (folder, file, expected) => {
  const { stdout, received } = await runExample(folder, file);
  expect(stdout).toContain('Refused: in this step, order_id must be "A-17".');
  expect(stdout.match(/Confirming shop.refund for 160 USD/g)).toHaveLength(1);
  expect(stdout).toContain('shop__refund: {"id":"A-17","refunded":160}');
  expect(received).toEqual(expected);
});
