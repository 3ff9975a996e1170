import fc from "fast-check";
import { parse } from "jsonc-parser";
import { describe, expect, test } from "vitest";
import { candidatesIn } from "../../src/adopt/candidates.ts";
import { ClientFile } from "../../src/adopt/client-file.ts";
import { hideSecrets } from "../../src/adopt/inline-secrets.ts";
import { loadProfiles, matchProfile } from "../../src/adopt/profiles.ts";

const read = (text: string, path = "/project/.vscode/mcp.json") => new ClientFile(path, text);
const one = (entry: object, path?: string) => {
  const { candidates, left } = candidatesIn(read(JSON.stringify({ servers: { s: entry } }), path));
  return {
    ...candidates[0],
    reason: left[0]?.reason,
    variables: Object.fromEntries(candidates[0]?.variables ?? []),
  };
};

describe("reading", () => {
  test.each(["", " \n", "// nothing yet\n", "{}", '{"mcpServers": null}'])("%j has no servers", (text) => {
    expect(read(text).entries()).toEqual([]);
  });

  test.each([
    ['{\r\n  "mcpServers": {\r\n    "a": {} "b": {}}}', ":3:13: This is not valid JSON: comma expected"],
    ['{"mcpServers": {"a": {}, "a": {}}}', ':1:26: "a" is given twice'],
    ['{"mcpServers": []}', ":1:16: mcpServers must be an object"],
    ["[]", ":1:1: The content must be an object"],
  ])("%j is refused with its place", (text, message) => {
    expect(() => read(text).entries()).toThrow(`mcp.json${message}`);
  });

  test("Claude Code's servers for this project come first, and are not mixed with the others", () => {
    const server = { command: "x" };
    const here = { mcpServers: { local: server, off: server }, disabledMcpServers: ["off"] };
    const projects = { [process.cwd()]: here, "/elsewhere": { mcpServers: { other: server } } };
    const { candidates, left } = candidatesIn(
      read(JSON.stringify({ mcpServers: { all: server }, projects })),
    );
    expect(candidates.map(({ name }) => name)).toEqual(["local"]);
    expect(left.map(({ reason }) => reason)).toEqual([
      "It is disabled.",
      expect.stringContaining("another list"),
    ]);
  });

  test("names become distinct names that remit.yaml accepts", () => {
    const servers = Object.fromEntries(
      ["io.github/a b", "io-github-a-b", "文件", "!!"].map((name) => [name, { command: "x" }]),
    );
    const { candidates } = candidatesIn(read(JSON.stringify({ mcp: { servers } })));
    expect(candidates.map(({ name }) => name)).toEqual([
      "io-github-a-b",
      "io-github-a-b-2",
      "文件",
      "server",
    ]);
  });
});

test("removing any entries, in any layout, keeps the other entries and every comment between them", () => {
  const gap = fc.constantFrom("", " ", "\n  ", "\r\n\t", " // note\n  ", "/* note */");
  const entry = fc.record({ before: gap, after: gap, goes: fc.boolean() });
  fc.assert(
    fc.property(
      fc.array(entry, { minLength: 1, maxLength: 5 }),
      fc.boolean(),
      gap,
      (entries, trailing, end) => {
        const body = entries.map(
          ({ before, after }, index) => `${before}"s${index}": {"n": ${index}}${after}`,
        );
        const text = `{"servers": {${body.join(",")}${trailing ? "," : ""}${end}}, "other": 1}`;
        const edited = entries.reduce(
          (file, { goes }, index) => (goes ? file.remove(["servers"], `s${index}`) : file),
          read(text),
        );
        const kept = entries.flatMap(({ goes }, n) => (goes ? [] : [[`s${n}`, { n }]]));
        expect(parse(edited.text)).toEqual({ servers: Object.fromEntries(kept), other: 1 });
        expect(edited.text.split("note").length).toBe(text.split("note").length);
        if (!trailing && !text.includes("note")) JSON.parse(edited.text);
      },
    ),
    { numRuns: 500 },
  );
});

describe("variables", () => {
  test("each client's syntax becomes ${NAME}, and the client still fills it in", () => {
    const env = {
      A: "${TEST_A}",
      B: "${env:TEST_B}",
      C: "${TEST_C:-x}",
      D: "${TEST_D:-}",
      E: "${input:api-key}",
    };
    const { reach, variables } = one({ command: "x", args: ["${workspaceFolder}${/}src", 8080], env });
    expect(reach).toEqual({
      command: "x",
      args: ["${WORKSPACE_FOLDER}/src", "8080"],
      env: { A: "${TEST_A}", B: "${TEST_B}", C: "${TEST_C}", D: "", E: "${INPUT_API_KEY}" },
      cwd: "$workspace",
    });
    expect(variables).toEqual({
      TEST_A: { forwarded: "${TEST_A}" },
      TEST_B: { forwarded: "${env:TEST_B}" },
      TEST_C: { forwarded: "${TEST_C:-}", stored: "x" },
      INPUT_API_KEY: { forwarded: "${input:api-key}" },
      WORKSPACE_FOLDER: { forwarded: "${workspaceFolder}", stored: "/project" },
    });
  });

  test("what the program fills in itself stays as written", () => {
    const entry = {
      command: "mcp-remote",
      args: ["--header", "Authorization:${AUTH}"],
      env: { AUTH: "Bearer abcdef" },
    };
    expect(one(entry).reach).toMatchObject({
      args: ["--header", "Authorization:$${AUTH}"],
      env: { AUTH: "Bearer ${S_AUTH}" },
    });
    const script = one({ command: "sh", args: ["-c", "${HOME}/run"] }, "/home/claude_desktop_config.json");
    expect(script.reach).toMatchObject({ args: ["-c", "$${HOME}/run"] });
  });

  test.each([
    [{ command: "x", disabled: true }, "disabled"],
    [{ command: "x", sandboxEnabled: true }, "sandbox"],
    [{ command: "${command:pick}" }, "Only the client can fill in"],
    [{ type: "ws", url: "ws://localhost" }, 'transport "ws"'],
    [{ command: "x", args: "--token hunter2" }, "args has the wrong form"],
    [{ command: "x", envFile: "${workspaceFolder}/absent.env" }, "/project/absent.env does not exist"],
    [{}, "either a command or a URL"],
  ])("%j stays with the client", (entry, cause) => {
    expect(one(entry).reason).toContain(cause);
    expect(one(entry).reason).not.toContain("hunter2");
  });
});

test.each([
  ["GITHUB_PERSONAL_ACCESS_TOKEN", "ghp_short", "#"],
  ["DB_PASS", "correct horse", "#"],
  ["Authorization", "Bearer abc.def", "Bearer #"],
  ["api-key", "hunter2", "#"],
  ["", "--token=hunter2", "--token=#"],
  ["e", "SLACK_TOKEN=xoxb-1", "SLACK_TOKEN=#"],
  ["header", "Authorization: Bearer abc", "Authorization: Bearer #"],
  ["", "postgresql://app:hunter2@db/app", "#"],
  ["DB", "Server=db;Password=hunter2;Port=1", "Server=db;Password=#;Port=1"],
  ["HEADERS", '{"Authorization": "Bearer ntn_1", "V": "2022"}', '{"Authorization": "Bearer #", "V": "2022"}'],
  ["url", "https://example.com/mcp?apiKey=abc&x=1", "https://example.com/mcp?apiKey=#&x=1"],
  ["url", "https://example.com/s/a1B2c3D4e5F6g7H8i9/mcp", "https://example.com/s/#/mcp"],
  ["LICENCE", "sk-a1B2c3D4e5F6g7H8i9", "#"],
])("the secret in %s %s is found", (name, text, hidden) => {
  expect(hideSecrets(name, text, () => "#")).toBe(hidden);
});

test.each([
  ["NODE_ENV", "production"],
  ["USE_AUTH", "true"],
  ["GIT_AUTHOR_NAME", "A. Person"],
  ["MEMORY_FILE_PATH", "/not/yet/memory.json"],
  ["y", "@modelcontextprotocol/server-github@2025.4.8"],
  ["url", "https://api.example.com/v1/mcp"],
  ["KEY_FILE", import.meta.filename],
])("%s %s is no secret, so results that hold it stay whole", (name, text) => {
  expect(hideSecrets(name, text, () => "#")).toBe(text);
});

test.each([
  [["npx", "-y", "@playwright/mcp@latest"], undefined, "playwright"],
  [
    ["node", "C:\\x\\node_modules\\@modelcontextprotocol\\server-memory\\dist\\index.js"],
    undefined,
    "memory",
  ],
  [["docker", "run", "mcp/filesystem"], "secure-filesystem-server", "filesystem"],
  [["npx", "@playwright/mcp-extras"], "other", undefined],
])("%j, which calls itself %s, gets the profile %s", (words, name, id) => {
  expect(matchProfile(loadProfiles(), words, name)?.id).toBe(id);
});
