// The six profiled servers, as published. GitHub's, Notion's and Playwright's are only ever asked for their tools.
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { loadProfiles } from "../../src/adopt/profiles.ts";
import { compileSchema } from "../../src/gateway/schema-compiler.ts";
import { Fixture, type Project, tool } from "../support/index.ts";
import { connect, developer, entryOf, init, installed } from "./support.ts";

const offline = {
  github: installed("@modelcontextprotocol/server-github"),
  notion: installed("@notionhq/notion-mcp-server"),
  playwright: installed("@playwright/mcp"),
};

function localServers(project: Project) {
  return {
    files: installed("@modelcontextprotocol/server-filesystem", project.folder),
    memory: {
      ...installed("@modelcontextprotocol/server-memory"),
      env: { MEMORY_FILE_PATH: project.path("memory.jsonl") },
    },
  };
}

const six = developer({ "a.txt": "alpha" });
let report: { servers: { name; profile; tools; withheld }[]; left: unknown[] };
const pinned = () => Object.entries<{ name: string; inputSchema }>(JSON.parse(six.read("remit.lock")).tools);

beforeAll(async () => {
  const everything = installed("@modelcontextprotocol/server-everything");
  six.write("client.json", JSON.stringify({ mcpServers: { ...localServers(six), everything, ...offline } }));
  report = await init(six, "--from", "client.json");
});

test("each server gets its profile, which knows all of its tools", () => {
  expect(report.left).toEqual([]);
  expect(report.servers.map(({ profile }) => profile)).toEqual([
    "filesystem",
    "memory",
    "everything",
    "github",
    "notion",
    "playwright",
  ]);
  expect(six.read("remit.yaml")).not.toContain("not in the profile");
  const withheld = report.servers.flatMap((server) => server.withheld.map(({ name }) => name));
  expect(withheld).toEqual(["browser_evaluate", "browser_run_code_unsafe"]);
});

test("every schema compiles, and checks", () => {
  expect(pinned().length).toBeGreaterThan(100);
  for (const [id, { inputSchema }] of pinned())
    expect(compileSchema(inputSchema)("no object"), id).toBe(false);
});

test("the draft corrects misleading annotations, and misses no path or URL", () => {
  const { servers } = parse(six.read("remit.yaml"));
  expect(servers.playwright.tools.browser_resize.effect).toBe("read");
  expect(servers.playwright.tools.browser_snapshot).toMatchObject({ effect: "write", paths: ["filename"] });
  expect(servers.notion.tools["API-post-search"].effect).toBe("read");
  expect(servers.github.tools.get_file_contents).toEqual({
    effect: "read",
    labels: ["private", "untrusted"],
  });
  for (const [id, { name, inputSchema }] of pinned().filter(([id]) => !id.startsWith("github."))) {
    const { paths = [], urls = [] } = servers[id.split(".")[0]].tools[name];
    const suspects = Object.keys(inputSchema.properties ?? {}).filter((key) =>
      /^(?:paths?|filename|url|source|destination)$/.test(key),
    );
    expect([...paths, ...urls], id).toEqual(expect.arrayContaining(suspects));
  }
});

describe("through remit stdio", () => {
  const project = developer({ "a.txt": "alpha" });
  beforeAll(async () => {
    const everything = installed("@modelcontextprotocol/server-everything");
    project.write(
      "editor/servers.json",
      JSON.stringify({ mcpServers: { ...localServers(project), everything } }),
    );
    await init(project, "--from", "editor/servers.json", "--apply");
  });

  test.each(["1.x", "2.x"] as const)("the %s client uses all three local servers", async (version) => {
    const { client, call } = await connect(project, version, "editor/servers.json");
    const text = async (name: string, args?: object) => JSON.stringify((await call(name, args)).content);
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain("files__edit_file");
    expect(await text("files__read_text_file", { path: "a.txt" })).toContain("alpha");
    await call("files__write_file", { path: "b.txt", content: version });
    expect(project.read("b.txt")).toBe(version);
    await call("memory__create_entities", {
      entities: [{ name: version, entityType: "client", observations: [] }],
    });
    expect(await text("memory__read_graph")).toContain(version);
    expect(await text("everything__get-sum", { a: 2, b: 40 })).toContain("42");
    expect(await text("everything__get-roots-list")).toContain(project.folder);
    const { contents } = await client.readResource({ uri: "demo://resource/static/document/features.md" });
    expect(contents[0].mimeType).toBe("text/markdown");
    expect((await client.getPrompt({ name: "everything__simple-prompt" })).messages).toHaveLength(1);

    const before = project.read("editor/servers.json");
    expect(await text("files__write_file", { path: "editor/servers.json", content: "{}" })).toContain(
      "Remit protects",
    );
    expect(project.read("editor/servers.json")).toBe(before);
    await client.close();
  });
});

/** Plays the tools that a real server listed above, under that server's own name. */
function standIn(server: string) {
  const tools = pinned().flatMap(([id, definition]) =>
    id.startsWith(`${server}.`) ? [[definition.name, definition]] : [],
  );
  const [name] = loadProfiles().find(({ id }) => id === server).names;
  return new Fixture({ name, tools: Object.fromEntries(tools) });
}

function anHour(): [string, object][] {
  const repo = { owner: "acme", repo: "shop" };
  const sources = ["cart", "price", "tax", "view"].map((name) => `src/${name}.js`);
  const round = (path: string, index: number): [string, object][] => [
    ["files__read_text_file", { path }],
    ["files__search_files", { path: "src", pattern: "*.js" }],
    ["files__edit_file", { path, edits: [{ oldText: "old", newText: "new" }] }],
    ["files__write_file", { path: `test/${index}.test.js`, content: "// test" }],
    ["files__read_multiple_files", { paths: [path, `test/${index}.test.js`] }],
    ["playwright__browser_navigate", { url: `http://localhost:5173/cart?try=${index}` }],
    ["playwright__browser_snapshot", {}],
    ["playwright__browser_click", { element: "Add", target: "e3" }],
    ["playwright__browser_type", { element: "Coupon", target: "e5", text: "SAVE" }],
    ["playwright__browser_press_key", { key: "Enter" }],
    ["playwright__browser_wait_for", { text: "Total" }],
    ["playwright__browser_console_messages", { level: "error" }],
    ["playwright__browser_take_screenshot", { filename: `cart-${index}.png` }],
    ["github__get_issue", { ...repo, issue_number: 12 + index }],
  ];
  return [
    ["memory__read_graph", {}],
    ["github__list_issues", { ...repo, state: "open" }],
    ["github__search_issues", { q: "coupon repo:acme/shop" }],
    ["github__get_file_contents", { ...repo, path: "CONTRIBUTING.md" }],
    ["notion__API-post-search", { query: "coupon rules" }],
    ["files__list_allowed_directories", {}],
    ["files__directory_tree", { path: "." }],
    ["files__create_directory", { path: "test" }],
    ["playwright__browser_resize", { width: 1280, height: 800 }],
    ...sources.flatMap(round),
    ["playwright__browser_network_requests", {}],
    ["playwright__browser_tabs", { action: "new", url: "http://127.0.0.1:5173/admin" }],
    ["playwright__browser_close", {}],
    [
      "memory__create_entities",
      { entities: [{ name: "coupons", entityType: "bug", observations: ["fixed"] }] },
    ],
    ["github__create_branch", { ...repo, branch: "fix" }],
    [
      "github__push_files",
      { ...repo, branch: "fix", message: "Fix", files: [{ path: sources[0], content: "new" }] },
    ],
    ["github__create_pull_request", { ...repo, title: "Fix coupons", head: "fix", base: "main" }],
    ["github__get_pull_request_status", { ...repo, pull_number: 20 }],
    ["github__add_issue_comment", { ...repo, issue_number: 12, body: "Fixed in #20." }],
    ["github__list_pull_requests", repo],
  ];
}

test("a developer's hour raises five prompts and no refusal", async () => {
  const project = developer(
    Object.fromEntries(["cart", "price", "tax", "view"].map((name) => [`src/${name}.js`, "old"])),
  );
  const standIns = Object.fromEntries(Object.keys(offline).map((server) => [server, standIn(server)]));
  const entries = Object.fromEntries(
    Object.entries(standIns).map(([server, fixture]) => [server, entryOf(fixture)]),
  );
  project.write(".mcp.json", JSON.stringify({ mcpServers: { ...localServers(project), ...entries } }));
  await init(project, "--apply");
  const { call, prompts } = await connect(project, "2.x");

  const calls = anHour();
  const asked = [];
  for (const [name, args] of calls) {
    const result = await call(name, args);
    expect(result.isError, `${name}: ${JSON.stringify(result.content)}`).toBeFalsy();
    asked.push(...prompts.splice(0).map(() => name));
  }
  expect(calls).toHaveLength(75);
  expect(asked).toEqual([
    "files__edit_file",
    "playwright__browser_click",
    "github__push_files",
    "github__create_pull_request",
    "github__add_issue_comment",
  ]);
  expect(project.read("src/view.js")).toBe("new");
  expect(standIns.github.calls()).toHaveLength(calls.filter(([name]) => name.startsWith("github")).length);

  // The same defaults still stop what is not ordinary.
  standIns.playwright.forgetMessages();
  for (const [name, args, code] of [
    ["browser_navigate", { url: "https://example.com/?data=1" }, "destination_not_allowed"],
    ["browser_snapshot", { filename: "remit.yaml" }, "argument_not_allowed"],
  ] as const)
    expect((await call(`playwright__${name}`, args))._meta["remit/refusal"]).toMatchObject({ code });
  expect(standIns.playwright.calls()).toEqual([]);
});

test("after a file is read, each outside destination asks once", async () => {
  const project = developer({ "a.txt": "alpha" });
  const [playwright, github] = [standIn("playwright"), standIn("github")];
  const search = { ...tool({ q: "string" }), annotations: { readOnlyHint: true } };
  const web = new Fixture({ tools: { search } });
  const outside = { playwright: entryOf(playwright), github: entryOf(github), web: entryOf(web) };
  project.write(
    ".mcp.json",
    JSON.stringify({ mcpServers: { files: localServers(project).files, ...outside } }),
  );
  await init(project, "--apply");
  project.write("remit.yaml", project.read("remit.yaml").replace(/^( +)localhost:/m, '$1"*":'));
  const { call, prompts } = await connect(project, "2.x");
  const asks = async (name: string, args: object) => {
    const result = await call(name, args);
    expect(result.isError, JSON.stringify(result.content)).toBeFalsy();
    return prompts.splice(0).join();
  };
  const open = (url: string) => asks("playwright__browser_navigate", { url });
  const branch = (name: string) => asks("github__create_branch", { owner: "a", repo: "b", branch: name });

  expect(await open("https://example.com/")).toBe("");
  for (const q of ["first", "second"]) expect(await asks("web__search", { q })).toBe("");
  expect(await asks("files__read_text_file", { path: "a.txt" })).toBe("");

  expect(await open("http://localhost:3000/?alpha")).toBe("");
  expect(await open("https://example.com/?alpha")).toMatch(/private.*example\.com/s);
  expect(await open("https://example.com/again")).toBe("");
  expect(await open("https://example.org/?alpha")).toMatch(/private.*example\.org/s);
  expect(await asks("web__search", { q: "alpha" })).toContain("private");
  expect(await asks("playwright__browser_type", { target: "e1", text: "alpha" })).toContain("private");
  expect(await branch("fix")).toBe("");
  expect(await branch("alpha".repeat(9))).toContain("private");
  expect(await asks("files__write_file", { path: "b.txt", content: "" })).toContain("untrusted");
});
