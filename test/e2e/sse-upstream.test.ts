import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/model/limits.ts";
import { Redactor } from "../../src/model/secrets.ts";
import { HttpTransport } from "../../src/upstreams/mcp/http.ts";
import {
  eventually,
  expectAllowed,
  type Grant,
  officialClients,
  onCleanup,
  Project,
  type Remit,
  serve,
} from "../support/index.ts";
import { allowing, listenOnLoopback, sdkServer } from "./remote.ts";

const KEY = "old-key-71c0d4e2";
const EVENTS = { "content-type": "text/event-stream" };
const oldSessions = new Map();
const sessions = new Map();
let runs = 0;
let handshakes = 0;
let work: (extra) => string | Promise<string>;
/** Answers a tool call in the server's place. */
let intercept: (body, response) => unknown;
let resumptions = [];
let remit: Remit;
let grant: Grant;

const counted = (extra) => {
  runs++;
  return work(extra);
};
const call = (server) => remit.call(grant, `${server}__work`);
const textOf = async (pending) => (await expectAllowed(pending)).content[0].text;

async function oldServer(request, response) {
  const { pathname, searchParams } = new URL(request.url, "http://localhost");
  if (request.headers["x-key"] !== KEY) return response.writeHead(403).end();
  if (pathname === "/post")
    return oldSessions.get(searchParams.get("sessionId")).handlePostMessage(request, response);
  if (request.method !== "GET") return response.writeHead(405).end();
  const transport = new SSEServerTransport("/post", response);
  oldSessions.set(transport.sessionId, transport);
  await sdkServer(counted).connect(transport);
}

async function streamableServer(request, response) {
  const body = request.method === "POST" ? JSON.parse(await text(request)) : undefined;
  const id = request.headers["mcp-session-id"];
  if (request.headers["last-event-id"]) resumptions.push(request.headers["last-event-id"]);
  if (intercept && body?.method === "tools/call") return intercept(body, response);
  if (id && !sessions.has(id)) return response.writeHead(404).end();
  const transport =
    sessions.get(id) ??
    new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      eventStore: new InMemoryEventStore(),
      retryInterval: 20,
      onsessioninitialized(session) {
        handshakes++;
        sessions.set(session, transport);
      },
    });
  if (!id) await sdkServer(counted).connect(transport);
  await transport.handleRequest(request, response, body);
}

beforeAll(async () => {
  const [old, current] = await Promise.all([oldServer, streamableServer].map(listenOnLoopback));
  remit = await serve(
    allowing({
      old: { url: `${old.origin}/sse`, headers: { "X-Key": KEY } },
      current: { url: `${current.origin}/mcp` },
    }),
  );
  grant = await remit.startRun("worker", { user: "u0" });
});

beforeEach(async () => {
  [intercept, work] = [undefined, () => "done ✓"];
  for (const server of ["old", "current"])
    await eventually(async () => (await call(server)).result.isError).toBeFalsy();
  [runs, handshakes, resumptions] = [0, 0, []];
});

describe("an HTTP+SSE server", () => {
  test("is found with no setting, and each call runs once", async () => {
    const texts = await Promise.all(Array.from({ length: 10 }, () => textOf(call("old"))));
    expect(texts).toEqual(Array(10).fill("done ✓"));
    expect(runs).toBe(10);
  });

  test.each(officialClients)("serves the client $name", async ({ connect }) => {
    const client = await connect(remit, grant);
    expect((await client.callTool({ name: "old__work", arguments: {} })).content[0].text).toBe("done ✓");
    expect(runs).toBe(1);
  });

  test("that drops its stream leaves the call unknown, and gets a new session", async () => {
    work = ({ sessionId }) =>
      oldSessions
        .get(sessionId)
        .close()
        .then(() => new Promise(() => {}));
    expect((await call("old")).refusal.code).toBe("outcome_unknown");
    work = () => "again";
    await eventually(async () => (await call("old")).result.content[0].text).toBe("again");
    expect(runs).toBe(2);
  });

  test("cannot send Remit to another origin", async () => {
    const seen = [];
    const other = await listenOnLoopback((request, response) => response.end(String(seen.push(request.url))));
    const { origin } = await listenOnLoopback(({ method }, response) =>
      method === "GET"
        ? response.writeHead(200, EVENTS).write(`event: endpoint\ndata: ${other.origin}/post\n\n`)
        : response.writeHead(404).end(),
    );
    const { stdout } = await new Project(allowing({ old: { url: origin } })).cli("doctor");
    expect(stdout).toContain("named an endpoint on another origin");
    expect(seen).toEqual([]);
  });
});

describe("a Streamable HTTP server", () => {
  test("that closes a response early is asked for the rest, and the call runs once", async () => {
    work = async ({ closeSSEStream }) => {
      closeSSEStream();
      await eventually(() => resumptions).not.toEqual([]);
      return "late";
    };
    expect(await textOf(call("current"))).toBe("late");
    expect(runs).toBe(1);
  });

  test.each([
    ["with no event id", (response) => response.writeHead(200, EVENTS).end(": nothing\n\n")],
    ["by dropping the connection", (response) => response.destroy()],
  ])("that breaks off %s is not asked again", async (_how, breakOff) => {
    intercept = (_body, response) => breakOff(response, runs++);
    expect((await call("current")).refusal.code).toBe("outcome_unknown");
    expect({ runs, resumptions }).toEqual({ runs: 1, resumptions: [] });
  });

  const reject = (message) => (body, response) =>
    response
      .writeHead(400, { "content-type": "application/json" })
      .end(JSON.stringify({ jsonrpc: "2.0", ...message(body) }));

  test("that answers 400 with the request's error keeps its session", async () => {
    const error = { code: -32602, message: "Bad parameters" };
    intercept = reject(({ id }) => ({ id, error }));
    expect((await call("current")).error).toEqual(error);
    intercept = undefined;
    await expectAllowed(call("current"));
    expect(handshakes).toBe(0);
  });

  test.each([
    ["404", (_body, response) => response.writeHead(404).end()],
    ["400", reject(() => ({ id: null, error: { code: -32000, message: "No valid session ID" } }))],
  ])("that reports a lost session with %s gets a new handshake", async (_status, answer) => {
    intercept = answer;
    expect((await call("current")).refusal.code).toBe("upstream_unavailable");
    intercept = undefined;
    await eventually(async () => (await call("current")).result.isError).toBeFalsy();
    expect({ runs, handshakes }).toEqual({ runs: 1, handshakes: 1 });
  });
});

describe("the stream for messages outside a request", () => {
  async function listenTo(...responders) {
    const heard = { lastEventIds: [], messages: [], closed: [] };
    const { origin } = await listenOnLoopback((request, response) => {
      heard.lastEventIds.push(request.headers["last-event-id"]);
      responders.shift()?.(response);
    });
    const transport = new HttpTransport(
      { kind: "url", url: new URL(origin), headers: {} },
      { limits: DEFAULT_LIMITS, redactor: new Redactor(), log() {} },
      {
        message: (text) => heard.messages.push(text),
        failed() {},
        closed: ({ message }) => heard.closed.push(message),
      },
    );
    onCleanup(() => transport.close());
    transport.listen({});
    return heard;
  }

  test("outlasts a break and a 503, and ends with its session", async () => {
    const heard = await listenTo(
      (response) => response.writeHead(200, EVENTS).end("id: a\nretry: 10\ndata: 1\n\n"),
      (response) => response.writeHead(503).end(),
      (response) => response.writeHead(200, EVENTS).end("id: b\ndata: 2\n\n"),
      (response) => response.writeHead(404).end(),
    );
    await eventually(() => heard).toEqual({
      lastEventIds: [undefined, "a", "a", "b"],
      messages: ["1", "2"],
      closed: ["ended its session"],
    });
  });

  test.each([404, 405])("is not asked for again after a first %i", async (status) => {
    const refuse = (code) => (response) => response.writeHead(code).end();
    const heard = await listenTo(refuse(status));
    const control = await listenTo(refuse(503), refuse(503));
    await eventually(() => control.lastEventIds).toHaveLength(3);
    expect(heard).toEqual({ lastEventIds: [undefined], messages: [], closed: [] });
  });
});
