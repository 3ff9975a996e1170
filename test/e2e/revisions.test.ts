import { beforeAll, describe, expect, test } from "vitest";
import {
  eventually,
  expectAllowed,
  joinRun,
  officialClients,
  type Remit,
  received,
  SdkServer,
  STATELESS,
  serve,
} from "../support/index.ts";

const REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", STATELESS];
const servers = ["old", "new", "dual"].flatMap((speaks) =>
  ["stdio", "http"].map((over) => ({
    name: `${speaks}-${over}`,
    speaks,
    over,
    uri: `note://${speaks}${over === "http" ? "--http" : ""}`,
    server: new SdkServer(speaks),
  })),
);
const everyServer = servers.map(({ name }) => `${name}.*`);
let remit: Remit;

beforeAll(async () => {
  const entries = servers.map(async ({ name, over, uri, server }) => {
    const place =
      over === "http" ? { url: await server.listen() } : { command: "node", args: JSON.parse(server.args) };
    const tools = { add: { effect: "read" }, wait: { effect: "read" }, greet: { effect: "read" } };
    return [name, { ...place, tools, resources: [uri], prompts: ["brief"], asks: ["elicitation"] }];
  });
  remit = await serve(`
version: 1
name: revisions
servers: ${JSON.stringify(Object.fromEntries(await Promise.all(entries)))}
roles: { staff: [${everyServer}] }
users: { ana: { roles: [staff] } }
budgets: { local: { destinations: { 127.0.0.1: { minute: 10000 } } } }
agents:
  all: { budget: local, steps: { work: { allow: { ${everyServer.map((rule) => `${rule}: {}`)} } } } }
`);
}, 120_000);

describe.each(REVISIONS)("a client of %s", (revision) => {
  const stateless = revision === STATELESS;

  test.each(servers)(
    "gets tools, progress, resources and prompts from $name",
    async ({ name, speaks, uri, server }) => {
      const peer = await joinRun(remit, "all", revision);
      expect(peer.greeting).toMatchObject(
        stateless ? { supportedVersions: REVISIONS.toReversed() } : { protocolVersion: revision },
      );

      const sum = await expectAllowed(
        peer.call(`${name}__add`, { a: 2, b: 3 }, { _meta: { progressToken: "mine" } }),
      );
      expect(sum).toMatchObject({ content: [{ text: "5" }], structuredContent: { sum: 5 } });
      expect(sum.resultType).toBe(stateless ? "complete" : undefined);
      expect(peer.paramsOf("notifications/progress")).toEqual(
        [1, 2].map((progress) => ({ progress, progressToken: "mine" })),
      );
      const spoken = received(server, "tools/call")[0].params._meta[
        "io.modelcontextprotocol/protocolVersion"
      ];
      expect(spoken).toBe(speaks === "new" || (speaks === "dual" && stateless) ? STATELESS : undefined);

      const note = await expectAllowed(peer.rpc("resources/read", { uri }));
      expect(note.contents).toEqual([{ uri, text: "a note" }]);
      expect(note.cacheScope).toBe(stateless ? "private" : undefined);
      expect(
        (await expectAllowed(peer.rpc("prompts/get", { name: `${name}__brief` }))).messages,
      ).toHaveLength(1);
    },
  );

  test("sees every server's entries in its lists", async () => {
    const peer = await joinRun(remit, "all", revision);
    expect((await peer.rpc("tools/list")).result.tools).toHaveLength(18);
    expect((await peer.rpc("prompts/list")).result.prompts.map(({ name }) => name).sort()).toEqual(
      servers.map(({ name }) => `${name}__brief`).sort(),
    );
    expect((await peer.rpc("resources/list")).result.resources.map(({ uri }) => uri).sort()).toEqual(
      servers.map(({ uri }) => uri).sort(),
    );
  });
});

describe.each(["2025-11-25", STATELESS])("a cancellation in %s", (revision) => {
  test.each(servers)("stops the work in $name", async ({ name, server }) => {
    const peer = await joinRun(remit, "all", revision);
    const hangUp = new AbortController();
    const call = peer
      .rpc("tools/call", { name: `${name}__wait` }, { id: 77, signal: hangUp.signal })
      .catch(() => ({}));
    await eventually(() => received(server, "waiting")).toHaveLength(1);
    if (revision === STATELESS) hangUp.abort();
    else await peer.notify("notifications/cancelled", { requestId: 77 });
    await eventually(() => received(server, "aborted")).toHaveLength(1);
    expect((await call).result).toBeUndefined();
  });
});

test.each(officialClients)("client $name calls every kind of server", async ({ connect }) => {
  const client = await connect(remit, await remit.startRun("all", { user: "ana" }));
  for (const { name, uri } of servers) {
    expect(await client.callTool({ name: `${name}__add`, arguments: { a: 1, b: 1 } })).toMatchObject({
      structuredContent: { sum: 2 },
    });
    expect((await client.readResource({ uri })).contents).toHaveLength(1);
  }
});

test("a batch is answered request by request, and each is checked by itself", async () => {
  const peer = await joinRun(remit, "all", "2025-03-26");
  const call = (id, name) => ({
    jsonrpc: "2.0",
    id,
    method: "tools/call",
    params: { name, arguments: { a: id, b: 1 } },
  });
  const batch = [
    call(1, "old-stdio__add"),
    { jsonrpc: "2.0", method: "notifications/initialized" },
    call(2, "new-http__add"),
    call(3, "old-stdio__hidden"),
  ];
  expect(await peer.read(await peer.post(batch))).toMatchObject([
    { id: 1, result: { structuredContent: { sum: 2 } } },
    { id: 2, result: { structuredContent: { sum: 3 } } },
    { id: 3, result: { _meta: { "remit/refusal": { code: "tool_not_granted" } } } },
  ]);
  expect(servers[0].server.calls()).toHaveLength(1);
});

test.each(["new-stdio", "new-http", "dual-stdio", "dual-http"])(
  "a call to %s takes a further round",
  async (name) => {
    const peer = await joinRun(remit, "all", STATELESS);
    const { requestState, inputRequests } = await expectAllowed(peer.call(`${name}__greet`));
    expect(inputRequests.who.params.message).toBe("Who?");
    const inputResponses = { who: { action: "accept", content: { name: "Ana" } } };
    expect(
      await expectAllowed(peer.call(`${name}__greet`, {}, { requestState, inputResponses })),
    ).toMatchObject({ content: [{ text: "Hello, Ana" }] });
  },
);

describe("what cannot be translated is refused by name", () => {
  test.each([
    ["2025-11-25", "subscriptions/listen"],
    ["2025-11-25", "tasks/update"],
    [STATELESS, "resources/subscribe"],
    [STATELESS, "tasks/result"],
    [STATELESS, "logging/setLevel"],
  ])("%s has no %s", async (revision, method) => {
    const { error } = await (await joinRun(remit, "all", revision)).rpc(method);
    expect(error).toMatchObject({ code: -32601, message: expect.stringContaining(method) });
  });

  test("an unknown revision is told the known ones", async () => {
    const peer = await joinRun(remit, "all");
    const [reply] = await peer.read(
      await peer.post({ jsonrpc: "2.0", id: 1, method: "ping" }, { "mcp-protocol-version": "2031-01-01" }),
    );
    expect(reply.error.data.supported.sort()).toEqual(REVISIONS);
  });
});
