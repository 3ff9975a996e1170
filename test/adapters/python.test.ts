import { execFile, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { serve } from "../support/index.ts";

const hasPython = spawnSync("python3", ["--version"]).status === 0;

test.skipIf(!hasPython)("the Python example refunds only in its second step (needs python3)", async () => {
  const shop = JSON.stringify(resolve("examples/shop/shop.mjs"));
  const yaml = readFileSync("examples/shop/remit.yaml", "utf8").replace("shop.mjs", () => shop);
  const remit = await serve(yaml, { env: { SHOP_KEY: "key-for-the-test" } });
  const { stdout } = await promisify(execFile)("python3", ["examples/python/orchestrator.py"], {
    env: { ...process.env, REMIT_URL: remit.url, REMIT_CREDENTIAL: await remit.credential("refunds") },
  });

  expect(stdout.trim().split(/\r?\n/)).toEqual([
    "research: shop__get_order: argument_not_allowed",
    "research: shop__refund: tool_not_granted",
    'settle: shop__refund: {"id":"A-17","refunded":40}',
  ]);
  const received = remit.project.read("calls.log");
  expect(received).not.toContain("B-42");
  expect(received.match(/^refund /gm)).toHaveLength(1);
});
