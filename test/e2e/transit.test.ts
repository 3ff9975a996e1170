import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { beforeAll, describe, expect, test } from "vitest";
import {
  connectV1,
  EVERYTHING,
  EverythingServer,
  eventually,
  expectAllowed,
  expectRefused,
  Fixture,
  joinRun,
  onCleanup,
  Puppet,
  type Remit,
  received,
  STATELESS,
  serve,
  tool,
} from "../support/index.ts";

const CALLS = {
  echo: { message: "Grüße 你好 🦉" },
  "get-tiny-image": {},
  "get-annotated-message": { messageType: "error", includeImage: true },
  "get-structured-content": { location: "Chicago" },
  "get-resource-links": { count: 3 },
};
const LONG = "a-very-long-name-".repeat(4);
const ODD_NAMES = ["a.b", "a/b", "a_b", `${LONG}1`, `${LONG}2`];
const FOLDER = "资料\\é";
const named = (name) => tool({}, { result: { content: [{ type: "text", text: name }] } });
const reads = (names) => JSON.stringify(Object.fromEntries(names.map((name) => [name, { effect: "read" }])));
const script = (server) => ({
  pageSize: 3,
  tools: {
    ...Object.fromEntries(
      ["x", "y", "z", ...ODD_NAMES, "same"].map((name) => [name, named(`${server} ${name}`)]),
    ),
    open: tool({ path: "string" }),
  },
  capabilities: { prompts: {} },
  methods: {
    "prompts/list": { prompts: [{ name: "brief" }] },
    "prompts/get": { description: server, messages: [] },
  },
});
const everything = new EverythingServer();
const puppet = new Puppet("old");
const left = new Fixture(script("left"));
const right = new Fixture(script("right"));
const direct = new Client({ name: "direct", version: "1" });
let remit: Remit;

beforeAll(async () => {
  onCleanup(() => direct.close());
  await direct.connect(new StdioClientTransport({ command: "node", args: [EVERYTHING], stderr: "ignore" }));
  remit = await serve(
    `
version: 1
name: transit
servers:
  real: { command: node, args: ${everything.args}, prefix: false, resources: ["demo://*"], prompts: ["*"], tools: ${reads(Object.keys(CALLS))} }
  puppet: { command: node, args: ${puppet.args}, tools: ${reads(["play"])} }
  left: { command: node, args: ${left.args}, prompts: [brief], base: data, tools: ${reads([...ODD_NAMES, "same", "open"])} }
  right: { command: node, args: ${right.args}, prompts: [brief], tools: ${reads(["same", "a_b"])} }
roles: { staff: [real.*, puppet.*, left.*, right.*] }
users: { ana: { roles: [staff] } }
agents:
  real: { steps: { work: { allow: { real.*: {} } } } }
  all: { steps: { work: { allow: { puppet.*: {}, left.*: {}, right.*: {} } } } }
  prefixed: { steps: { work: { allow: { left.a_*: {} } } } }
  paths: { steps: { work: { allow: { left.open: { args: { path: { under: ['data/${FOLDER}', "~/notes"] } } } } } } }
`,
    { files: { [`data/${FOLDER}/a.txt`]: "" } },
  );
}, 120_000);

describe("server-everything looks as it does directly", () => {
  let relayed: Client;
  beforeAll(async () => {
    relayed = await connectV1(remit, await remit.startRun("real", { user: "ana" }));
  });

  test.each(Object.entries(CALLS))("in the definition and result of %s", async (name, args) => {
    const definition = async (client) => (await client.listTools()).tools.find((each) => each.name === name);
    expect(await definition(relayed)).toEqual(await definition(direct));
    expect(await relayed.callTool({ name, arguments: args })).toEqual(
      await direct.callTool({ name, arguments: args }),
    );
  });

  test.each([
    ["listResources", undefined],
    ["listResourceTemplates", undefined],
    ["listPrompts", undefined],
    ["readResource", { uri: "demo://resource/static/document/features.md" }],
    ["getPrompt", { name: "args-prompt", arguments: { city: "Oslo" } }],
    [
      "complete",
      {
        ref: { type: "ref/resource", uri: "demo://resource/dynamic/text/{resourceId}" },
        argument: { name: "resourceId", value: "1" },
      },
    ],
  ])("in %s", async (method, params) =>
    expect(await relayed[method](params)).toEqual(await direct[method](params)),
  );

  test("in its instructions, which are labelled and shown only where it is granted", async () => {
    expect(relayed.getInstructions()).toBe(`# From the server real\n\n${direct.getInstructions()}`);
    expect((await joinRun(remit, "all")).greeting.instructions).toBeUndefined();
  });
});

test.each(["2024-11-05", "2025-11-25", STATELESS])(
  "blocks, _meta and unknown fields pass both ways in %s",
  async (revision) => {
    const _meta = { "vendor/trace": { id: [1, null] } };
    const content = [
      { type: "audio", data: "AAEC", mimeType: "audio/wav", _meta, unknown: 1 },
      { type: "resource", resource: { uri: "a://b", blob: "/w==", mimeType: "application/pdf" } },
      { type: "image", data: "AQID", mimeType: "image/png" },
    ];
    const peer = await joinRun(remit, "all", revision);
    for (const result of [
      { content, _meta, unknown: {} },
      { content: [], structuredContent: { a: null }, isError: true, _meta },
    ]) {
      const added = revision === STATELESS && {
        resultType: "complete",
        _meta: { ..._meta, "io.modelcontextprotocol/serverInfo": expect.anything() },
      };
      expect((await peer.call("puppet__play", { result }, { _meta })).result).toEqual({
        ...result,
        ...added,
      });
    }
    expect(received(puppet, "tools/call").map(({ params }) => params._meta)).toEqual([_meta, _meta]);
  },
);

describe("names", () => {
  test("from every page are listed, fit every client, and each reaches its own tool", async () => {
    const peer = await joinRun(remit, "all");
    const names = (await peer.rpc("tools/list")).result.tools
      .map(({ name }) => name)
      .filter((name) => !/play|open/.test(name));
    for (const name of names) expect(name).toMatch(/^[\w-]{1,52}$/);
    const reached = await Promise.all(
      names.map(async (name) => (await expectAllowed(peer.call(name))).content[0].text),
    );
    expect(reached.sort()).toEqual(
      [...ODD_NAMES.map((name) => `left ${name}`), "left same", "right same", "right a_b"].sort(),
    );
  });

  test("that two servers give a prompt are both reachable", async () => {
    const peer = await joinRun(remit, "all");
    for (const server of ["left", "right"])
      expect((await expectAllowed(peer.rpc("prompts/get", { name: `${server}__brief` }))).description).toBe(
        server,
      );
  });

  test("under a pattern are those with its prefix on its server", async () => {
    const peer = await joinRun(remit, "prefixed");
    expect(peer.grant.tools).toEqual(["left.a_b"]);
    await expectRefused(peer.call("right__a_b"), "tool_not_granted", right);
    await expectRefused(peer.call("left__same"), "tool_not_granted", left);
  });
});

test("a path starts from the declared base or the home folder, in either Unicode spelling, and is sent as checked", async () => {
  const peer = await joinRun(remit, "paths");
  const sent = async (path) =>
    (await expectAllowed(peer.call("left__open", { path }))).structuredContent.path;
  for (const form of ["NFC", "NFD"])
    expect(await sent(`${FOLDER}/a.txt`.normalize(form))).toBe(remit.project.path(`data/${FOLDER}/a.txt`));
  const home = await sent("~/notes/a.txt");
  expect(await sent(home)).toBe(home);
  expect(home).toMatch(/^\/.*\/notes\/a\.txt$/);
  await expectRefused(peer.call("left__open", { path: "a.txt" }), "argument_not_allowed", left);
});

test("a server's change to its tools is announced to the sessions that use it", async () => {
  const [user, other] = [await joinRun(remit, "all"), await joinRun(remit, "prefixed")];
  await expectAllowed(user.call("right__same"));
  await Promise.all([user.listen(), other.listen()]);
  const changed = script("right");
  changed.tools.same.description = "Now different";
  right.rewrite(changed);
  await eventually(() => user.paramsOf("notifications/tools/list_changed").length).toBeGreaterThan(0);
  expect(other.heard).toEqual([]);
});
