import { existsSync, linkSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import {
  expectAllowed,
  expectRefused,
  expectUnseen,
  FilesystemServer,
  type Grant,
  officialClients,
  type Remit,
  serve,
  tempFolder,
} from "../support/index.ts";

// The server itself may go anywhere under `root`, Remit's state included, so every refusal is Remit's.
const root = tempFolder();
const files = new FilesystemServer(root);
const inProject = (name) => `${root}/project/${name}`;
let remit: Remit;
let reader: Grant;
let editor: Grant;

beforeAll(async () => {
  remit = await serve(
    `
version: 1
name: files
servers:
  fs:
    command: node
    args: ${files.args}
    tools:
      read_text_file: { effect: read, paths: [path] }
      read_multiple_files: { effect: read, paths: [paths] }
      write_file: { effect: write, paths: [path] }
      move_file: { effect: write, paths: [source, destination] }
roles: { staff: [fs.*] }
users: { ana: { roles: [staff] } }
budgets: { edits: { writes: { run: 100 } } }
agents:
  reader:
    start: read
    steps:
      read:
        allow:
          fs.read_text_file: { args: { path: { under: docs } } }
          fs.read_multiple_files: { args: { paths: { under: docs } } }
  editor:
    budget: edits
    start: edit
    steps:
      edit: { allow: { fs.*: {} } }
`,
    {
      root,
      files: {
        "docs/guide.txt": "Grüße from the guide",
        "docs-private/pay.txt": "salaries",
        "private/key.txt": "the key",
      },
    },
  );
  symlinkSync(inProject("private/key.txt"), inProject("docs/file-link"));
  symlinkSync(inProject("private"), inProject("docs/folder-link"));
  symlinkSync(inProject("docs/guide.txt"), inProject("docs/inner-link"));
  symlinkSync(inProject("remit.yaml"), inProject("config-link"));
  linkSync(inProject("remit.yaml"), inProject("hard-link"));
  symlinkSync(remit.project.state, inProject("state-link"));
  symlinkSync(join(remit.project.state, "not-yet-there"), inProject("dangling-link"));
  reader = await remit.startRun("reader", { user: "ana" });
  editor = await remit.startRun("editor", { user: "ana" });
});

describe.each(officialClients)("the official client, $name", ({ connect }) => {
  test("lists the step's tools, reads a file, and is refused outside its folder", async () => {
    const client = await connect(remit, reader);
    const read = (path) => client.callTool({ name: "fs__read_text_file", arguments: { path } });

    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name).sort()).toEqual(["fs__read_multiple_files", "fs__read_text_file"]);

    const guide = await read(inProject("docs/guide.txt"));
    expect(guide.content).toEqual([{ type: "text", text: "Grüße from the guide" }]);

    const refused = await expectUnseen(read(inProject("private/key.txt")), files);
    expect(refused).toMatchObject({
      isError: true,
      _meta: { "remit/refusal": { code: "argument_not_allowed" } },
    });
    expect(files.calls()).toHaveLength(1);
  });
});

describe("a path under a folder", () => {
  const read = (path) => remit.call(reader, "fs__read_text_file", { path });

  test.each([
    ["dot segments", "docs/../private/key.txt"],
    ["a sibling whose name starts alike", "docs-private/pay.txt"],
    ["a link to a file outside", "docs/file-link"],
    ["a link to a folder outside", "docs/folder-link/key.txt"],
    ["a missing file behind a link", "docs/folder-link/missing/new.txt"],
  ])("cannot be left by %s, which the server alone would allow", async (_, path) => {
    await expectRefused(read(inProject(path)), "argument_not_allowed", files);
    await expectRefused(read(path), "argument_not_allowed", files);
  });

  test("the server does allow the same file to a step without that constraint", async () => {
    const result = await expectAllowed(
      remit.call(editor, "fs__read_text_file", { path: inProject("docs/file-link") }),
    );
    expect(result.content[0].text).toBe("the key");
  });

  test.each(["docs/guide.txt", "private/../docs/./guide.txt", "docs/inner-link"])(
    "%s reaches the server as the path that was checked",
    async (path) => {
      await expectAllowed(read(path));
      expect(files.calls()).toEqual([
        { name: "read_text_file", arguments: { path: inProject("docs/guide.txt") } },
      ]);
    },
  );

  test("every path of a list must pass", async () => {
    const readAll = (...paths) => remit.call(reader, "fs__read_multiple_files", { paths });
    await expectAllowed(readAll("docs/guide.txt", "docs/inner-link"));
    await expectRefused(readAll("docs/guide.txt", "docs/file-link"), "argument_not_allowed", files);
  });
});

describe("Remit's own files, for a step that may use any path", () => {
  const write = (path) => remit.call(editor, "fs__write_file", { path, content: "changed" });
  const move = (source, destination) => remit.call(editor, "fs__move_file", { source, destination });

  test.each([
    "remit.yaml",
    "remit.lock",
    "config-link",
    "hard-link",
    ".mcp.json",
    "../state/remit.db",
    "state-link/new",
    "dangling-link",
  ])("%s cannot be written", async (path) => {
    await expectRefused(write(path), "argument_not_allowed", files);
  });

  test.each(["../state/remit.db", "state-link/remit.db"])("%s cannot be read", async (path) => {
    await expectRefused(remit.call(editor, "fs__read_text_file", { path }), "argument_not_allowed", files);
  });

  test.each([
    ["remit.yaml", "old.yaml"],
    ["docs/guide.txt", "remit.lock"],
    [".", "../moved"],
    ["../state", "stolen"],
  ])("%s cannot be moved to %s", async (source, destination) => {
    await expectRefused(move(source, destination), "argument_not_allowed", files);
  });

  test("files beside them are ordinary files", async () => {
    await expectAllowed(write("remit.yaml.notes"));
    await expectAllowed(move("remit.yaml.notes", "notes.txt"));
    expect(readFileSync(inProject("notes.txt"), "utf8")).toBe("changed");
    expect(existsSync(inProject("remit.yaml.notes"))).toBe(false);
  });
});
