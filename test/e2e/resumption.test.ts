import { createRequire } from "node:module";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { beforeAll, expect, test } from "vitest";
import { type Grant, type Remit, serve } from "../support/index.ts";

const everything = createRequire(import.meta.url).resolve(
  "@modelcontextprotocol/server-everything/dist/index.js",
);
let remit: Remit;

beforeAll(async () => {
  remit = await serve(`
version: 1
name: resumption
servers:
  app:
    command: node
    args: ${JSON.stringify([everything])}
    prefix: false
    tools: { trigger-long-running-operation: { effect: read } }
roles: { staff: [app.*] }
users: { ana: { roles: [staff] } }
agents:
  worker:
    start: work
    steps:
      work: { allow: { app.*: {} }, next: [rest] }
      rest: { allow: { app.*: {} } }
`);
});

async function openSession(grant: Grant, protocolVersion = "2025-11-25") {
  const { headers } = await remit.rpc(grant, "initialize", { protocolVersion, capabilities: {} });
  return { "mcp-session-id": headers.get("mcp-session-id"), "mcp-protocol-version": protocolVersion };
}

function request({ token }: Grant, headers, message?) {
  return fetch(`${remit.url}/mcp`, {
    method: message ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json", ...headers },
    body: JSON.stringify(message && { jsonrpc: "2.0", id: 1, ...message }),
  });
}

/** Hangs up after `most` events. */
async function eventsOf({ body }: Response, most = Infinity) {
  const events = [];
  for await (const event of body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())) {
    if (events.push(event) === most) break;
  }
  return events;
}

/** Starts a call that reports progress three times, and hangs up after `most` events. */
async function breakOff(most: number, revision?: string) {
  const grant = await remit.startRun("worker", { user: "ana" });
  const session = await openSession(grant, revision);
  const params = {
    name: "trigger-long-running-operation",
    arguments: { duration: 0.3, steps: 3 },
    _meta: { progressToken: "p" },
  };
  const events = await eventsOf(await request(grant, session, { method: "tools/call", params }), most);
  return { grant, events, resuming: { ...session, "last-event-id": events.at(-1).id } };
}

test("a client whose connection breaks gets the rest of the response, each message once", async () => {
  const { grant, events, resuming } = await breakOff(2);
  const rest = await eventsOf(await request(grant, resuming));

  const [opening, ...messages] = [...events, ...rest].map(({ data }) => data && JSON.parse(data));
  expect(opening).toBe("");
  expect(messages.map(({ params, id }) => params?.progress ?? `answer ${id}`)).toEqual([1, 2, 3, "answer 1"]);

  expect(await eventsOf(await request(grant, resuming)), "also once the call has ended").toEqual(rest);
  expect((await request(grant, { ...resuming, "last-event-id": rest.at(-1).id })).status).toBe(204);
});

test("no other session or step can resume it, nor a grant that has ended", async () => {
  const { grant, resuming } = await breakOff(1);
  expect((await request(grant, { ...resuming, ...(await openSession(grant)) })).status).toBe(204);
  expect((await request(await remit.enterStep(grant, "rest"), resuming)).status).toBe(204);
  expect((await request(grant, resuming)).status).toBe(401);
});

test("a client of an earlier revision gets no empty event and no ids", async () => {
  const { events } = await breakOff(Infinity, "2025-06-18");
  expect(events.map(({ id, data }) => [id, JSON.parse(data).jsonrpc])).toEqual(
    Array(4).fill([undefined, "2.0"]),
  );
});

test.each([
  ["application/json, text/event-stream", "application/json"],
  ["text/event-stream, application/json", "text/event-stream"],
])("a lone answer to Accept: %s is %s", async (accept, type) => {
  const grant = await remit.startRun("worker", { user: "ana" });
  const response = await request(grant, { ...(await openSession(grant)), accept }, { method: "ping" });
  expect(response.headers.get("content-type")).toContain(type);
  expect(await response.text()).toContain('"result":{}');
});
