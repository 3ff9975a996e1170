import { symlinkSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import {
  EverythingServer,
  eventually,
  expectAllowed,
  Fixture,
  joinRun,
  Project,
  Puppet,
  type Remit,
  STATELESS,
  serve,
  tempFolder,
  tool,
} from "../support/index.ts";

const root = tempFolder();
const PROJECT = `file://${root}/project`;
const DOCS = "demo://resource/static/document";
const TEXT = "demo://resource/dynamic/text";
const BLOB = "demo://resource/dynamic/blob";
const everything = new EverythingServer();
const puppet = new Puppet("old");
const files = new Fixture({
  tools: { noop: tool() },
  capabilities: { resources: {}, completions: {} },
  methods: {
    "resources/read": { contents: [{ uri: "any", text: "read" }] },
    "completion/complete": { completion: { values: ["guide.txt"] } },
  },
});
let remit: Remit;

beforeAll(async () => {
  remit = await serve(
    `
version: 1
name: resources
servers:
  real:
    command: node
    args: ${everything.args}
    resources: ["${DOCS}/features.md", "${DOCS}/startup.md", "${TEXT}/*", "${BLOB}/*"]
    prompts: [simple-prompt, args-prompt, completable-prompt]
    tools: { get-resource-links: { effect: read } }
  files: { command: node, args: ${files.args}, resources: ["${PROJECT}/docs/*", "file://${root}/*"], tools: { noop: { effect: read } } }
  feed: { command: node, args: ${puppet.args}, resources: ["feed://news"], tools: { play: { effect: read } } }
roles: { staff: [real.*, files.*, feed.*] }
users: { ana: { roles: [staff] } }
agents:
  reader:
    start: read
    steps:
      read:
        allow:
          real.get-resource-links: {}
          "real.resource:${DOCS}/features.md": { calls: 1 }
          "real.resource:${TEXT}/*": {}
          real.prompt:completable-prompt: {}
          real.prompt:args-prompt: { args: { arguments.city: Oslo } }
          "files.resource:${PROJECT}/docs/*": {}
          feed.*: {}
        next: [bare]
      bare: { allow: { real.get-resource-links: {}, feed.play: {} } }
  roamer: { steps: { read: { allow: { files.*: {} } } } }
`,
    { root, files: { "docs/guide.txt": "guide", "private/key.txt": "key" } },
  );
  symlinkSync(`${root}/project/private`, `${root}/project/docs/way-out`);
}, 120_000);

/** Asserts also that no server was asked. */
async function expectKeptOut(pending, code) {
  const asked = () =>
    [everything, files]
      .flatMap((server) => server.messages())
      .filter(({ method }) => /read|get|complete|subscribe/.test(method));
  const before = asked();
  const { refusal, text } = await pending;
  expect(refusal?.code, text).toBe(code);
  expect(asked()).toEqual(before);
}

const completion = (ref, name = "id", value = "") => ({ ref, argument: { name, value } });

describe.each(["2025-11-25", STATELESS])("in %s", (revision) => {
  const join = () => joinRun(remit, "reader", revision);

  test("lists hold only what the step grants", async () => {
    const peer = await join();
    const list = async (method, member, key) =>
      (await expectAllowed(peer.rpc(method)))[member].map((item) => item[key]);
    expect(await list("resources/list", "resources", "uri")).toEqual([`${DOCS}/features.md`]);
    expect(await list("resources/templates/list", "resourceTemplates", "uriTemplate")).toEqual([
      `${TEXT}/{resourceId}`,
    ]);
    expect(await list("prompts/list", "prompts", "name")).toEqual([
      "real__args-prompt",
      "real__completable-prompt",
    ]);
    peer.grant = await remit.enterStep(peer.grant, "bare");
    expect(await list("resources/list", "resources", "uri")).toEqual([]);
    expect(await list("resources/templates/list", "resourceTemplates", "uriTemplate")).toEqual([]);
    expect(await list("prompts/list", "prompts", "name")).toEqual([]);
  });

  test("a granted resource is read, counted and recorded", async () => {
    const peer = await join();
    const uri = `${DOCS}/features.md`;
    expect((await expectAllowed(peer.rpc("resources/read", { uri }))).contents).toMatchObject([{ uri }]);
    await expectKeptOut(peer.rpc("resources/read", { uri }), "budget_exceeded");
    expect(await remit.project.audit({ run: peer.grant.run, kind: "call" })).toMatchObject([
      { tool: `real.resource:${uri}`, allowed: true },
      { allowed: false },
    ]);
  });

  test("ungranted and undeclared resources, prompts and completions are out of reach", async () => {
    const peer = await join();
    for (const uri of [
      `${DOCS}/startup.md`,
      `${DOCS}/architecture.md`,
      `${DOCS}/features.md2`,
      `${BLOB}/1`,
    ]) {
      await expectKeptOut(peer.rpc("resources/read", { uri }), "tool_not_granted");
      await expectKeptOut(
        peer.rpc("completion/complete", completion({ type: "ref/resource", uri })),
        "tool_not_granted",
      );
      if (revision !== STATELESS)
        await expectKeptOut(peer.rpc("resources/subscribe", { uri }), "tool_not_granted");
    }
    for (const name of [
      "real__simple-prompt",
      "real__resource-prompt",
      "completable-prompt",
      "files__completable-prompt",
    ]) {
      await expectKeptOut(peer.rpc("prompts/get", { name }), "tool_not_granted");
      await expectKeptOut(
        peer.rpc("completion/complete", completion({ type: "ref/prompt", name })),
        "tool_not_granted",
      );
    }
  });

  test("a prompt's arguments are constrained, and only a free one is completed", async () => {
    const peer = await join();
    const name = "real__args-prompt";
    expect((await peer.rpc("prompts/get", { name, arguments: { city: "Oslo" } })).text).toContain("Oslo");
    await expectKeptOut(
      peer.rpc("prompts/get", { name, arguments: { city: "Rome" } }),
      "argument_not_allowed",
    );
    const complete = async (...given) =>
      (await expectAllowed(peer.rpc("completion/complete", completion(...given)))).completion.values;
    expect(await complete({ type: "ref/prompt", name }, "city")).toEqual([]);
    expect(
      await complete({ type: "ref/prompt", name: "real__completable-prompt" }, "department", "E"),
    ).toEqual(["Engineering"]);
  });

  test("a resource link confers nothing", async () => {
    const peer = await join();
    const { content } = await expectAllowed(peer.call("real__get-resource-links", { count: 2 }));
    const linkUnder = (prefix) => ({ uri: content.find(({ uri }) => uri?.startsWith(prefix)).uri });
    await expectKeptOut(peer.rpc("resources/read", linkUnder(BLOB)), "tool_not_granted");
    await expectAllowed(peer.rpc("resources/read", linkUnder(TEXT)));
  });
});

test.each([
  "../blob/1",
  "%2e%2e/blob/1",
  ".%2E%2fblob/1",
  "%252e%252e/blob/1",
  "..\\blob/1",
  ".\t./blob/1",
  "1/..",
  "..;/blob/1",
  ".. ",
])("%j does not climb out of a prefix", async (tail) => {
  const peer = await joinRun(remit, "reader");
  for (const method of ["resources/read", "resources/subscribe"])
    await expectKeptOut(peer.rpc(method, { uri: `${TEXT}/${tail}` }), "argument_not_allowed");
});

test("a file URI leaves its folder by no link, and never reaches the state", async () => {
  const peer = await joinRun(remit, "reader");
  await expectAllowed(peer.rpc("resources/read", { uri: `${PROJECT}/docs/guide.txt` }));
  await expectKeptOut(
    peer.rpc("resources/read", { uri: `${PROJECT}/docs/way-out/key.txt` }),
    "argument_not_allowed",
  );
  const roamer = await joinRun(remit, "roamer");
  await expectAllowed(roamer.rpc("resources/read", { uri: `${PROJECT}/private/key.txt` }));
  await expectKeptOut(
    roamer.rpc("resources/read", { uri: `file://${root}/state/remit.db` }),
    "argument_not_allowed",
  );
});

test("a completion does not look outside the prefix", async () => {
  const peer = await joinRun(remit, "reader");
  const complete = (tail, value, more = {}) =>
    peer.rpc("completion/complete", {
      ...completion({ type: "ref/resource", uri: `${PROJECT}/docs/${tail}` }, "path", value),
      ...more,
    });
  expect((await expectAllowed(complete("{path}", "gu"))).completion.values).toEqual(["guide.txt"]);
  await expectKeptOut(complete("../private/{path}", ""), "argument_not_allowed");
  await expectKeptOut(complete("{path}", "../private/"), "argument_not_allowed");
  await expectKeptOut(complete("{+path}", "way-out/"), "argument_not_allowed");
  await expectKeptOut(
    complete("{folder}/{path}", "", { context: { arguments: { folder: ".." } } }),
    "argument_not_allowed",
  );
});

describe("updates of a resource", () => {
  const UPDATED = "notifications/resources/updated";
  const announce = (peer) =>
    expectAllowed(
      peer.call("feed__play", {
        notify: ["feed://secret", "feed://news"].map((uri) => ({ method: UPDATED, params: { uri } })),
      }),
    );

  test("reach its followers in either revision, while their step grants it", async () => {
    const [follower, leaver, other] = await Promise.all([1, 2, 3].map(() => joinRun(remit, "reader")));
    const modern = await joinRun(remit, "reader", STATELESS);
    for (const peer of [follower, leaver, other]) await peer.listen();
    for (const peer of [leaver, follower])
      await expectAllowed(peer.rpc("resources/subscribe", { uri: "feed://news" }));
    modern
      .rpc("subscriptions/listen", {
        notifications: { resourceSubscriptions: ["feed://news", "feed://secret"] },
      })
      .catch(() => {});
    await eventually(() => modern.heard).toMatchObject([
      { params: { notifications: { resourceSubscriptions: ["feed://news"] } } },
    ]);
    leaver.grant = await remit.enterStep(leaver.grant, "bare");
    await leaver.rpc("ping");
    await leaver.listen();

    await announce(other);
    for (const peer of [follower, modern])
      await eventually(() => peer.paramsOf(UPDATED)).toMatchObject([{ uri: "feed://news" }]);
    await leaver.rpc("ping");
    for (const peer of [leaver, other]) expect(peer.paramsOf(UPDATED)).toEqual([]);
  });
});

test.each(["fields: [id]", "rows: 1"])(
  "%s on a resource, which it cannot filter, fails at load",
  async (rule) => {
    const project = new Project(`
version: 1
name: filters
servers: { files: { command: node, args: ${files.args}, resources: ["a://b"], tools: { noop: { effect: read } } } }
roles: { staff: [files.*] }
users: { ana: { roles: [staff] } }
agents: { reader: { steps: { read: { allow: { "files.resource:a://b": { ${rule} } } } } } }
`);
    const { status, stderr } = await project.cli("serve", "--port", "0");
    expect({ status, stderr }).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(rule.split(":")[0]),
    });
  },
);
