import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { resolveLaunches } from "../src/config/launch.ts";
import { loadConfig } from "../src/config/load.ts";
import { DEFAULT_LIMITS } from "../src/model/limits.ts";
import { Redactor } from "../src/model/secrets.ts";
import { Policy } from "../src/policy/policy.ts";

const scratch = mkdtempSync(join(tmpdir(), "remit-test-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const read = (page: string) => readFileSync(page, "utf8");
const pages = ["README.md", ...readdirSync("docs").map((name) => `docs/${name}`)];
const examples = pages
  .filter((page) => page.endsWith(".md"))
  .flatMap((page) =>
    [...read(page).matchAll(/^```yaml\n(version: 1\n.*?)^```/gms)].map(([, yaml]) => ({ page, yaml })),
  );

test("the main pages have a complete example", () => {
  expect(examples.map(({ page }) => page)).toEqual(
    expect.arrayContaining(["README.md", "docs/configuration.md", "docs/budgets.md", "docs/approvals.md"]),
  );
});

test.each(examples)("the configuration in $page loads, and its rules are sound", ({ yaml }) => {
  const file = join(scratch, "remit.yaml");
  writeFileSync(file, yaml);
  const variables = Object.fromEntries([...yaml.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, "set"]));
  expect(() => {
    const config = loadConfig(file);
    new Policy(config, resolveLaunches(config, variables, new Redactor()), new Map());
  }).not.toThrow();
});

test.each(Object.keys(DEFAULT_LIMITS))("the setting %s is documented", (setting) => {
  expect(read("docs/limits.md")).toContain(`| \`${setting}\` |`);
});
