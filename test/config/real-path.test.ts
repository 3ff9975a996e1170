import { readdirSync, realpathSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { realPath } from "../../src/config/real-path.ts";
import { folderWith } from "./fixture.ts";

const root = folderWith({
  "in/a.txt": "",
  "in/cafe\u0301/b": "",
  "out/deep/c": "",
  "twins/\u00e9": "",
  "twins/e\u0301": "",
});
const base = join(root, "in");
const links = {
  link: "../out/deep",
  chain: "link",
  absolute: join(root, "out"),
  dangling: "../out/new",
  loop: "loop",
  "u\u0308": "../out",
};
for (const [name, target] of Object.entries(links)) symlinkSync(target, join(base, name));

test.each([
  ["a.txt", "in/a.txt"],
  ["./new//deeper/", "in/new/deeper"],
  ["chain/c", "out/deep/c"],
  ["absolute/x", "out/x"],
  ["link/../x", "out/x"],
  ["missing/../link/c", "out/deep/c"],
  ["link/../../in/x", "in/x"],
  ["dangling", "out/new"],
  ["dangling/x", "out/new/x"],
  ["caf\u00e9/b", "in/cafe\u0301/b"],
  ["\u00fc/x", "out/x"],
])("%s leads to %s", (path, expected) => expect(realPath(path, base)).toBe(join(root, expected)));

test("~ is the home folder", () => expect(realPath("~", base)).toBe(realpathSync.native(homedir())));

test.each([
  ["loop", "loop"],
  ["a\0b", "control"],
  ["~root/a", "plain"],
  ["file:///a", "plain"],
  ["a/".repeat(3000), "longer"],
])("a path without one meaning is refused (%#)", (path, cause) =>
  expect(() => realPath(path, base)).toThrow(cause),
);

test.runIf(readdirSync(join(root, "twins")).length === 2)("two spellings of one name are refused", () => {
  expect(() => realPath("twins/\u00e9", root)).toThrow("Unicode");
});
