import { spawnSync } from "node:child_process";
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, expect, test } from "vitest";

const scratch = mkdtempSync(join(tmpdir(), "remit-test-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

function demo(root: string, args: string[], env = {}) {
  return spawnSync(process.execPath, [resolve(root, "dist/bin/remit.js"), "demo", ...args], {
    encoding: "utf8",
    env: { ...process.env, ...env },
  });
}

test("the demo tells its story within 80 columns, and leaves nothing behind", () => {
  const temporary = join(scratch, "temporary");
  mkdirSync(temporary);
  const shipped = readdirSync("examples/shop");
  const { status, stdout, stderr } = demo(".", [], {
    TMPDIR: temporary,
    REMIT_STATE: join(temporary, "users-state"),
    REMIT_DATABASE_URL: "not for the demo",
  });

  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  expect(stdout).toContain('refused  in this step, order_id must be "A-17".');
  expect(stdout).toContain("binds order A-17 at version 2, and costs 120 USD");
  expect(stdout).toContain("the limit is 300 USD per run");
  expect(stdout).toContain("HTTP 401");
  expect(stdout).toMatch(/shop\.refund +remit\.yaml:\d+ +tool_not_granted/);
  expect(stdout).not.toContain("4242");
  expect(stdout).not.toContain("\u001b");
  expect(stdout.split("\n").filter((line) => line.length > 80)).toEqual([]);
  expect(readdirSync(temporary)).toEqual([]);
  expect(readdirSync("examples/shop")).toEqual(shipped);
});

test("--json prints the beats as one value", () => {
  const { status, stdout } = demo(".", ["--json"]);
  const { ok, beats } = JSON.parse(stdout);
  expect({ status, ok }).toEqual({ status: 0, ok: true });
  expect(beats[0].lines).toContainEqual({ label: "agent", text: "sees shop__get_order" });
});

test.each([
  ["args: { order_id: $input.order }", "", "Another customer's order is out of reach"],
  ["labels: [customer]", "", "The customer's data cannot leave in a web search, even by a sub-agent"],
  ["{ by: [finance], above: 100 }", "none", "A refund above 100 USD waits for finance"],
  ["run: 300, ", "", "The agent keeps to refunds that need no approval, and the budget runs out"],
])("without %s, the demo fails at that rule's beat", (rule, replacement, title) => {
  const root = mkdtempSync(join(scratch, "package-"));
  for (const name of ["dist", "examples", "package.json"])
    cpSync(name, join(root, name), { recursive: true });
  symlinkSync(resolve("node_modules"), join(root, "node_modules"), "junction");
  const config = join(root, "examples/shop/remit.yaml");
  writeFileSync(config, readFileSync(config, "utf8").replace(rule, replacement));

  const { status, stdout } = demo(root, ["--json"]);
  const { ok, beats } = JSON.parse(stdout);
  expect({ status, ok }).toEqual({ status: 1, ok: false });
  expect(beats.at(-1)).toMatchObject({ title, ok: false });
});
