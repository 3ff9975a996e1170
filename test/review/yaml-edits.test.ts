import { expect, test } from "vitest";
import { editYaml } from "../../src/review/tighten/yaml-edits.ts";

const set = (path, value) => ({ path: path.split("/"), set: value });
const into = (path, ...names) => ({ path: path.split("/"), into: names });

test.each([
  ["a scalar", "a:   {  b: 10,c: 2 }  # why\n", [set("a/b", 3)], "a:   {  b: 3,c: 2 }  # why\n"],
  ["a new key in a flow map", "a: { b: [1] } # why\n", [set("a/c", "1m")], "a: { b: [1], c: 1m } # why\n"],
  ["an empty map", "a: {} # why\n", [set("a/c", 1)], "a: { c: 1 } # why\n"],
  [
    "a new key in a block",
    "a:\n    b:\n        c: 1 # why\n\n# next\nd: 2",
    [set("a/b/e", 1), set("a/f/g", 2), set("h", 3)],
    "a:\n    b:\n        c: 1 # why\n        e: 1\n    f: { g: 2 }\n\n# next\nd: 2\nh: 3\n",
  ],
  ["a removal", "a:\n  b:\n    c: 1 # goes\n  # stays\n  d: 2\n", [into("a/b")], "a:\n  # stays\n  d: 2\n"],
  ["a block's last key", "a:\n  b: 1\nc: 2\n", [into("a/b")], "a: {}\nc: 2\n"],
  [
    "a pattern",
    "a:\n  # above\n  s.*: { rows: 5 } # beside\n",
    [into("a/s.*", "s.x", "s.y"), set("a/s.y/calls", 2)],
    "a:\n  # above\n  s.x: { rows: 5 } # beside\n  s.y: { rows: 5, calls: 2 }\n",
  ],
  ["a flow list", "next: [a, b, c] # why\n", [set("next", ["a", "c"])], "next: [a, c] # why\n"],
  [
    "a block list",
    "next:\n  - a # first\n  - b\n  - c # last\nz: 1\n",
    [set("next", ["a", "c"])],
    "next:\n  - a # first\n  - c # last\nz: 1\n",
  ],
  [
    "Windows line ends",
    "\ufeffa:\r\n  b: 1\r\n  c: 2\r\n",
    [into("a/b"), set("a/d", 3), set("e", 4)],
    "\ufeffa:\r\n  c: 2\r\n  d: 3\r\ne: 4\r\n",
  ],
])("only the text that changes is rewritten: %s", (_name, before, edits, after) => {
  expect(editYaml(before, edits)).toBe(after);
});

test.each(["a/calls", "b/calls", "c/calls"])("%s is shared through an anchor, and is not edited", (path) => {
  expect(() => editYaml("a: &x { calls: 9 }\nb: *x\nc: { <<: *x }\n", [set(path, 1)])).toThrow("anchor");
});
