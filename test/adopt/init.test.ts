import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { parse as parseJsonc } from "jsonc-parser";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { Fixture, tool } from "../support/index.ts";
import { connect, developer, entryOf, init, installed } from "./support.ts";

const SECRET = "canary-7f3a-value";
const notes = new Fixture({
  tools: {
    look: { ...tool({ path: "string" }), annotations: { readOnlyHint: true } },
    wipe: { ...tool(), annotations: { destructiveHint: true } },
    plain: tool(),
    hidden: tool(),
    "odd*\nversion: 2": tool(),
    broken: { inputSchema: { $ref: "#/nowhere" } },
  },
  capabilities: { prompts: {} },
});
const minimal = { ".mcp.json": { mcpServers: { notes: entryOf(notes) } } };

describe("a client's file with comments, a secret, and servers that cannot move", () => {
  const entry = JSON.stringify(
    entryOf(notes, { env: { API_KEY: SECRET, ZIP: "01234", DAY: "2026-01-02" }, disabledTools: ["hidden"] }),
  );
  const original = `\ufeff{
  // my servers
  "theme": "dunkel ü",
  "mcpServers": {
    // the first
    "notes": ${entry}, // beside it
    "missing": { "command": "no-such-command-here" },
    "off": { "command": "node", "disabled": true },
    /* the last */
    "my.notes": ${JSON.stringify(entryOf(notes))},
  },
}
`.replaceAll("\n", "\r\n");
  const project = developer({ ".mcp.json": original });
  const projectText = () =>
    readdirSync(project.folder)
      .map((name) => project.read(name))
      .join();

  test("without a terminal, init only drafts, and reports what stays", async () => {
    const printed = await project.succeed("init");
    expect(printed).toMatch(/missing stays.*no command "no-such-command-here" on the PATH/);
    expect(printed).toMatch(/off stays.*disabled/);
    expect(printed).toContain("shell and file tools are outside Remit's reach");
    expect(printed).toContain("remit approvers add dev");
    expect(project.read(".mcp.json")).toBe(original);
    expect(printed + project.read("remit.yaml") + project.read("remit.lock")).not.toContain(SECRET);
    expect(notes.calls()).toEqual([]);
  });

  test("annotations are the first guess, and a tool without any is a write that asks once", () => {
    const { servers, agents, users } = parse(project.read("remit.yaml"));
    expect(Object.keys(servers)).toEqual(["notes", "my-notes"]);
    expect(Object.keys(users)).toEqual(["dev"]);
    expect(servers.notes.tools).toEqual({
      look: { effect: "read", open_world: true },
      wipe: { effect: "irreversible", open_world: true },
      plain: { effect: "write", open_world: true },
    });
    expect(servers.notes).toMatchObject({
      labels: ["from-notes", "untrusted"],
      prompts: ["*"],
      asks: ["roots", "elicitation"],
      cwd: "$workspace",
    });
    expect(servers.notes.resources).toBeUndefined();
    expect(agents.assistant.steps.work.allow).toMatchObject({
      "notes.plain": { approval: "once" },
      "notes.wipe": { approval: "confirm" },
    });
  });

  test("the draft loads as it is, matches its lock, and gives the server its values", async () => {
    const before = notes.processes().length;
    await project.succeed("pin", "--check");
    const { env, cwd } = notes
      .processes()
      .slice(before)
      .find((started) => started.env.API_KEY);
    expect({ ...env, cwd }).toMatchObject({
      API_KEY: SECRET,
      ZIP: "01234",
      DAY: "2026-01-02",
      cwd: project.folder,
    });
  });

  test("remit.yaml is never overwritten", async () => {
    project.write("remit.yaml", `${project.read("remit.yaml")}# mine\n`);
    expect(await project.cli("init")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("--apply"),
    });
    expect(project.read("remit.yaml")).toContain("# mine");
  });

  test("--apply keeps comments, other keys and line ends, and leaves no secret in the project", async () => {
    const { backup } = await init(project, "--apply");
    const text = project.read(".mcp.json");
    expect(Object.keys(parseJsonc(text).mcpServers)).toEqual(["remit", "missing", "off"]);
    for (const kept of ["// my servers", "// the first", "// beside it", "/* the last */", "dunkel ü"])
      expect(text).toContain(kept);
    expect(text).not.toMatch(/(?<!\r)\n/);
    expect(projectText()).not.toContain(SECRET);
    expect(project.read("remit.yaml")).toContain("# mine");
    expect(readFileSync(backup, "utf8")).toBe(original);
    for (const file of [backup, join(project.state, "secrets.json"), join(project.state, "adoption.json")])
      expect(statSync(file).mode & 0o777).toBe(0o600);
  });

  test("a file that already points at Remit is left alone", async () => {
    const before = projectText();
    expect(await project.succeed("init", "--from", ".mcp.json", "--apply")).toMatch(
      /already points at Remit.*missing, off/s,
    );
    expect(projectText()).toBe(before);
  });

  test("--undo restores an untouched file byte for byte, once", async () => {
    await init(project, "--undo");
    expect(project.read(".mcp.json")).toBe(original);
    expect((await project.cli("init", "--undo")).status).toBe(2);
  });

  test("--undo keeps later edits", async () => {
    await init(project, "--apply");
    const edit = (text) =>
      text.replace("dunkel", "hell").replace('"off":', '"new": { "command": "x" }, // added\r\n"off":');
    project.write(".mcp.json", edit(project.read(".mcp.json")));
    await init(project, "--undo");
    expect(parseJsonc(project.read(".mcp.json"))).toEqual(parseJsonc(edit(original.slice(1))));
    expect(project.read(".mcp.json")).toContain("// added");
  });

  test("--apply refuses a server that has changed since the draft", async () => {
    const changed = project.read(".mcp.json").replace(SECRET, "a-newer-key");
    project.write(".mcp.json", changed);
    expect((await project.cli("init", "--apply")).stderr).toContain('"notes" has changed');
    expect(project.read(".mcp.json")).toBe(changed);
  });

  test("secrets that others can read are refused", async () => {
    chmodSync(join(project.state, "secrets.json"), 0o644);
    expect(await project.cli("pin", "--check")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("chmod 600"),
    });
  });
});

test("VS Code's inputs, envFile and remote servers", async () => {
  const { url } = await notes.listen();
  const servers = {
    local: entryOf(notes, {
      envFile: "${workspaceFolder}/.env",
      env: { ROOT: "${workspaceFolder}", B: "${input:b}" },
    }),
    remote: { type: "http", url, headers: { Authorization: `Bearer ${SECRET}` } },
    other: { serverUrl: url, headers: { "X-Key": "${env:OTHER_KEY}" } },
    unanswered: entryOf(notes, { env: { C: "${input:c}" } }),
  };
  const project = developer(
    {
      ".vscode/mcp.json": { inputs: [{ id: "b" }], servers },
      ".env": '# keys\r\nA_TOKEN="from a file"\r\nB=overridden\r\n',
    },
    { INPUT_B: "typed-in", OTHER_KEY: "other-key", REMIT_PASSPHRASE: "long enough" },
  );
  const { left, approver } = await init(project, "--apply");
  expect(left).toEqual([{ name: "unanswered", reason: expect.stringContaining("Set INPUT_C") }]);
  expect(notes.processes().at(-1).env).toMatchObject({
    A_TOKEN: "from a file",
    B: "typed-in",
    ROOT: project.folder,
  });
  expect(notes.messages().map(({ headers }) => headers?.authorization)).toContain(`Bearer ${SECRET}`);
  expect(parseJsonc(project.read(".vscode/mcp.json"))).toMatchObject({
    inputs: [{ id: "b" }],
    servers: { remit: { type: "stdio", env: { INPUT_B: "${input:b}", OTHER_KEY: "${env:OTHER_KEY}" } } },
  });
  expect(project.read("remit.yaml")).not.toMatch(/canary|from a file|typed-in/);
  expect(readFileSync(join(project.state, "secrets.json"), "utf8")).not.toMatch(/typed-in|other-key/);
  expect(approver).toBe(true);
  expect(await project.succeed("approvers", "list")).toMatch(/^dev /);
});

test("projects with the same folder name get their own state, and --undo outlives remit.yaml", async () => {
  const projects = [developer(minimal), developer(minimal)];
  await Promise.all(projects.map((project) => init(project, "--apply")));
  const [first, second] = projects.map((project) => parse(project.read("remit.yaml")).name);
  expect(first).not.toBe(second);
  rmSync(projects[0].path("remit.yaml"));
  expect((await projects[0].cli("init")).stderr).toContain("--undo");
  await init(projects[0], "--undo");
  expect(JSON.parse(projects[0].read(".mcp.json"))).toEqual(minimal[".mcp.json"]);
});

const silent = { command: "node", args: ["-e", "process.stdin.resume()"] };
const withSecret = { mcpServers: { notes: entryOf(notes, { env: { KEY: SECRET } }) } };

test.each([
  ["an empty file", { ".mcp.json": "" }, {}, 0, "has no servers"],
  ["a file that cannot be parsed", { ".mcp.json": '{\n  "mcpServers": {' }, {}, 2, ".mcp.json:2:18"],
  ["no file", {}, {}, 2, "There is no file"],
  ["a server that never answers", { ".mcp.json": { mcpServers: { silent } } }, {}, 1, "silent stays"],
  [
    "a state folder in the project",
    { ".mcp.json": withSecret },
    { REMIT_STATE: "state" },
    2,
    "REMIT_STATE is inside",
  ],
])("%s changes nothing", async (_case, files, env, status, message) => {
  const project = developer(files, env);
  const contents = () => readdirSync(project.folder).map((name) => [name, project.read(name)]);
  const before = contents();
  const result = await project.cli("init", "--from", ".mcp.json", "--apply", "--timeout", "1s");
  expect(result.stdout + result.stderr).toContain(message);
  expect(result.status).toBe(status);
  expect(contents()).toEqual(before);
  expect(existsSync(project.state)).toBe(false);
});

test("among several clients, the user chooses", async () => {
  const project = developer({ ...minimal, ".cursor/mcp.json": minimal[".mcp.json"] });
  expect(await project.cli("init")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("Several clients"),
  });
});

test("a server that the user declined in Claude Code is never started", async () => {
  const project = developer({
    ...minimal,
    ".claude/settings.local.json": { disabledMcpjsonServers: ["notes"] },
  });
  expect(await project.cli("init")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("It is disabled"),
  });
  expect(notes.messages()).toEqual([]);
});

test("through Remit, a stored secret reaches its server and not the model", async () => {
  const leaky = new Fixture({ tools: { env: tool({}, { leak: true }) } });
  const project = developer({
    ".mcp.json": { mcpServers: { leaky: entryOf(leaky, { env: { KEY: SECRET } }) } },
  });
  await init(project, "--apply");
  const { call, prompts } = await connect(project, "2.x");
  await call("leaky__env");
  expect((await call("leaky__env")).structuredContent).toMatchObject({ env: { KEY: "[redacted]" } });
  expect(leaky.processes().at(-1).env.KEY).toBe(SECRET);
  expect(prompts).toHaveLength(1);
  await project.succeed("doctor");
});

test("`protect` covers what is inside a folder, for writes only", async () => {
  const project = developer({ "hooks/run.sh": "safe" });
  project.write(
    ".mcp.json",
    JSON.stringify({ mcpServers: { files: installed("@modelcontextprotocol/server-filesystem", ".") } }),
  );
  await init(project, "--apply");
  project.write("remit.yaml", project.read("remit.yaml").replace("protect: [", "protect: [ hooks,"));
  const { call } = await connect(project, "2.x");
  expect((await call("files__write_file", { path: "hooks/run.sh", content: "x" })).isError).toBe(true);
  expect((await call("files__write_file", { path: "hooks.txt", content: "x" })).isError).toBeFalsy();
  expect((await call("files__read_text_file", { path: "hooks/run.sh" })).content).toEqual([
    { type: "text", text: "safe" },
  ]);
});
