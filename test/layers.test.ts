import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";

/** Top to bottom. Folders in one row do not import each other. */
const LAYERS = [
  ["cli"],
  ["api", "sdk", "verify"],
  ["mcp"],
  ["review", "adopt"],
  ["deployment"],
  ["gateway"],
  ["broker", "upstreams"],
  ["notices"],
  ["policy", "journal"],
  ["config", "store"],
  ["model"],
];

const src = join(import.meta.dirname, "../src");
const folderOf = (path) => path.split("/")[0];
const depthOf = (path) => LAYERS.findIndex((row) => row.includes(folderOf(path)));

const modules = readdirSync(src, { recursive: true })
  .filter((file) => file.endsWith(".ts"))
  .map((file) => {
    const text = readFileSync(join(src, file), "utf8");
    const imports = [...text.matchAll(/\b(?:from |import ?\(?|require\()"([^"]+)"/g)].map(([, name]) => name);
    return { file: file.replaceAll("\\", "/"), text, imports };
  });

test("every module belongs to a layer", () => {
  expect(modules.map(({ file }) => file).filter((file) => depthOf(file) === -1)).toEqual([]);
});

test("imports point down only", () => {
  const crossings = modules.flatMap(({ file, imports }) =>
    imports
      .filter((name) => name.startsWith("."))
      .map((name) => ({ file, target: posix.join(posix.dirname(file), name) }))
      .filter(({ target }) => target.endsWith(".ts") && folderOf(target) !== folderOf(file)),
  );
  expect(crossings.length).toBeGreaterThan(100);
  expect(crossings.filter(({ file, target }) => depthOf(target) <= depthOf(file))).toEqual([]);
});

test("what authority depends on reads the store's clock, since nodes' own may differ", () => {
  const deciding = /^(?:api|deployment|gateway|broker|policy|journal|upstreams\/(?:oauth|credentials))\//;
  const ownClock = /Date\.now|new Date\(\)|setIssuedAt\(\)/;
  const wrong = modules.filter(({ file, text }) => deciding.test(file) && ownClock.test(text));
  expect(
    wrong.map(({ file }) => file),
    "use now() of store/clock.ts",
  ).toEqual([]);
});

test("a tool service's import needs only the model and jose", () => {
  const imports = modules.filter(({ file }) => folderOf(file) === "verify").flatMap(({ imports }) => imports);
  expect(imports).toContain("../model/scope.ts");
  expect(imports.filter((name) => !/^(?:\.\/|\.\.\/model\/|jose$|node:http$)/.test(name))).toEqual([]);
});

test("the model has no I/O and no clock", () => {
  const io = /^(?:node:)?(?:fs|net|tls|dns|dgram|https?|http2|child_process)(?:\/|$)/;
  const clock = /Date\.now|new Date\(\)|performance\.now|process\.hrtime/;
  const model = modules.filter(({ file }) => folderOf(file) === "model");
  const impure = model.filter(
    ({ text, imports }) => clock.test(text) || imports.some((name) => io.test(name)),
  );
  expect(model.length).toBeGreaterThan(10);
  expect(impure.map(({ file }) => file)).toEqual([]);
});
