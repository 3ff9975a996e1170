import { beforeAll, describe, expect, test } from "vitest";
import {
  addApprovers,
  approve,
  eventually,
  expectAllowed,
  expectParked,
  expectRefused,
  expectUnseen,
  type Remit,
  serve,
} from "../support/index.ts";
import { type Site, startSite } from "./site.ts";

const KEY = "sk-billing-5f1c09aa77";
const WRITE_KEY = "sk-writes-90be41c2d3";
let remit: Remit;
let api: Site;
let docs: Site;
let files: Site;
let other: Site;
let tokens: Site;
let issued = 0;

beforeAll(async () => {
  const escaped = [...KEY].map((char) => `\\u00${char.charCodeAt(0).toString(16)}`).join("");
  [api, docs, files, other, tokens] = await Promise.all([
    startSite({
      escaped: (response) => response.end(`{"key":"${escaped}"}`),
      guarded: (response, _query, { headers }) =>
        response.writeHead(headers.authorization === "Bearer issued-token-2" ? 200 : 401).end("hello"),
    }),
    startSite(),
    startSite(),
    startSite(),
    startSite({
      token: (response) =>
        response
          .writeHead(200, { "content-type": "application/json" })
          .end(JSON.stringify({ access_token: `issued-token-${++issued}`, token_type: "Bearer" })),
    }),
  ]);
  const byId = "path: '/invoices/{id}', params: { id: { type: string } }";
  const get = `{ method: GET, ${byId}, query: { to: {}, size: {}, tag: {} } }`;
  remit = await serve(
    `version: 1
name: http
servers:
  billing:
    http: ${api.url}/v1
    headers: { Authorization: "Bearer \${KEY}", X-Tenant: acme }
    writes: { headers: { Authorization: "Bearer \${WRITE_KEY}" } }
    redirects: ["${files.host}"]
    response_bytes: 10000
    tools:
      get: { effect: read, request: ${get} }
      customer: { effect: read, labels: [customer], request: { method: GET, path: /customer } }
      update: { effect: write, request: { method: POST, ${byId}, query: { to: {} }, body: { type: object } } }
  partner:
    http: ${api.url}/partner
    client_credentials: { token_url: "${tokens.url}/token", client_id: remit, client_secret: client-secret }
    tools:
      get: { effect: read, request: ${get} }
  slow:
    http: ${api.url}
    timeout: 1s
    tools:
      get: { effect: read, request: ${get} }
  web:
    fetch: { destinations: ["${docs.host}", "${files.host}"] }
labels:
  customer: { guards: outside }
roles: { all: [billing.*, partner.*, slow.*, web.*] }
users: { ann: { roles: [all] } }
budgets:
  usual:
    writes: { run: 10 }
    destinations: { "${files.host}": { run: 2 }, 127.0.0.1: { run: 100 } }
agents:
  free:
    budget: usual
    steps: { work: { allow: { billing.*: {}, partner.*: {}, slow.*: {}, web.fetch: {} } } }
  careful:
    budget: usual
    steps: { work: { allow: { billing.*: { approval: confirm }, web.fetch: { approval: confirm } } } }
  narrow:
    budget: usual
    steps:
      work:
        allow:
          billing.get: { args: { id: inv-1 }, fields: [method] }
          web.fetch: { args: { url: { host: "${docs.host}" } } }
`,
    { env: { KEY, WRITE_KEY } },
  );
});

const start = (agent = "free") => remit.startRun(agent, { user: "ann" });
const textOf = (result) => result.content[0].text;
const via = (site, to) => ({ url: `${site.url}/go?to=${encodeURIComponent(to)}` });

/** A result that is an error, and no refusal: something was sent. */
async function expectFailed(pending, words) {
  const { result, refusal } = await pending;
  expect({ isError: result.isError, refusal }, textOf(result)).toEqual({ isError: true, refusal: undefined });
  expect(textOf(result)).toContain(words);
}

describe("operations", () => {
  test("are listed with their arguments, and need no pin", async () => {
    const tools = await remit.tools(await start());
    expect(tools.billing__update.inputSchema).toMatchObject({ required: ["id"], properties: { body: {} } });
    expect(tools.web__fetch.description).toContain(docs.host);
  });

  test("get the credential for their effect, which no result or record shows", async () => {
    const run = await start();
    const read = await expectAllowed(remit.call(run, "billing__get", { id: "a b", tag: ["x&y=1", 2] }));
    expect(api.seen.at(-1)).toMatchObject({
      url: "/v1/invoices/a%20b?tag=x%26y%3D1&tag=2",
      headers: { authorization: `Bearer ${KEY}`, "x-tenant": "acme" },
    });
    expect(read.structuredContent.headers.authorization).toBe("Bearer [redacted]");
    const write = await expectAllowed(remit.call(run, "billing__update", { id: "7", body: { paid: true } }));
    expect(api.seen.at(-1)).toMatchObject({
      method: "POST",
      body: '{"paid":true}',
      headers: { authorization: `Bearer ${WRITE_KEY}`, "content-type": "application/json" },
    });
    const escaped = await expectAllowed(remit.call(run, "billing__get", { id: "escaped" }));
    expect(textOf(escaped)).toBe('{"key":"[redacted]"}');
    expect(JSON.stringify([read, write]) + remit.project.stored()).not.toMatch(/sk-(billing|writes)/);
  });

  test("get a new token after a 401", async () => {
    const result = await expectAllowed(remit.call(await start(), "partner__get", { id: "guarded" }));
    expect([textOf(result), issued]).toEqual(["hello", 2]);
  });

  test("refuse arguments that would leave the path or add a header", async () => {
    const run = await start();
    const ids = [
      "",
      ".",
      "..",
      "..;",
      "../x",
      "a/b",
      "a\\b",
      "%2e%2e",
      "a?b",
      "a#b",
      "a\r\nX: 1",
      "．．",
      "\ud800",
    ];
    for (const args of [...ids.map((id) => ({ id })), { id: "1", headers: {} }, { id: "1", tag: { a: 1 } }])
      await expectRefused(remit.call(run, "billing__get", args), "invalid_arguments", api);
  });

  test("are held to the rule's arguments and fields", async () => {
    const run = await start("narrow");
    await expectRefused(remit.call(run, "billing__get", { id: "inv-2" }), "argument_not_allowed", api);
    const result = await expectAllowed(remit.call(run, "billing__get", { id: "inv-1" }));
    expect(result.structuredContent).toEqual({ method: "GET" });
  });

  test("report statuses, keep digits, and cap the body after decompression", async () => {
    const run = await start();
    const get = (id, more = {}) => remit.call(run, "billing__get", { id, ...more });
    await expectFailed(get("missing"), 'HTTP 404. {"error":"no such invoice"}');
    await expectFailed(get("image"), "not text: image/png");
    expect(textOf(await expectAllowed(get("empty")))).toContain("HTTP 204");
    expect((await get("exact")).text).toContain('"structuredContent":{"id":12345678901234567891}');
    expect(textOf(await expectAllowed(get("packed", { size: 10000 })))).toHaveLength(10000);
    await expectFailed(get("packed", { size: 10001 }), "more than 10000 bytes");
    await expectFailed(get("packed", { size: 5e6 }), "more than 10000 bytes");
    expect((await get("corrupt")).refusal.code).toBe("upstream_unavailable");
  });

  test("end at the time-out, though the body has begun", async () => {
    const run = await start();
    const replies = await Promise.all(
      ["stall", "stall_packed"].map((id) => remit.call(run, "slow__get", { id })),
    );
    for (const { result } of replies) expect(textOf(result)).toContain("did not answer within");
  });

  test("report a write without an answer as unknown, and send it once", async () => {
    const { refusal } = await remit.call(await start(), "billing__update", { id: "drop" });
    expect(refusal.code).toBe("outcome_unknown");
    expect(api.seen.filter(({ url }) => url.endsWith("/drop"))).toHaveLength(1);
  });
});

describe("an operation's redirect", () => {
  const go = async (to, tool = "billing__get") => remit.call(await start(), tool, { id: "go", to });

  test("keeps the credential within the base URL, and loses it for good elsewhere", async () => {
    await expectAllowed(go("/v1/moved"));
    expect(api.seen.at(-1)).toMatchObject({ url: "/v1/moved", headers: { authorization: `Bearer ${KEY}` } });
    await expectAllowed(go(via(files, `${api.url}/v1/back`).url));
    expect(api.seen.at(-1).url).toBe("/v1/back");
    for (const { headers } of [files.seen.at(-1), api.seen.at(-1)])
      expect(JSON.stringify(headers)).not.toMatch(/authorization|x-tenant/);
  });

  test("does not leave the base path, reach an unlisted host, carry a secret off, or repeat a write", async () => {
    for (const to of ["/admin", "/v1x", "/v1/..%2fadmin"]) await expectFailed(go(to), "base URL's path");
    expect(api.seen.filter(({ url }) => !url.includes("/go?") && /admin|v1x/.test(url))).toEqual([]);
    await expectFailed(expectUnseen(go(other.url), other), "not among this server's hosts");
    await expectFailed(expectUnseen(go(`${files.url}/?key=${KEY}`), files), "a secret");
    await expectFailed(expectUnseen(go(files.url, "billing__update"), files), "may have taken effect");
  });
});

describe("fetch", () => {
  const fetchIn = (run, args) => remit.call(run, "web__fetch", args);

  test("gets text from listed destinations only, each within its rate", async () => {
    const run = await start();
    expect(textOf(await expectAllowed(fetchIn(run, { url: `${docs.url}/page` })))).toBe("<p>café</p>");
    for (const url of [other.url, `http://${docs.host}@${other.host}/`, `ftp://${other.host}/`])
      await expectRefused(fetchIn(run, { url }), "destination_not_allowed", other);
    await expectAllowed(fetchIn(run, { url: files.url }));
    await expectAllowed(fetchIn(run, via(docs, files.url)));
    await expectRefused(fetchIn(run, { url: files.url }), "budget_exceeded", files);
    await expectFailed(expectUnseen(fetchIn(run, via(docs, files.url)), files), "the limit is 2 calls");

    const hops = async () =>
      (await remit.project.audit({ run: run.run })).filter((entry) => entry.redirect_of);
    await eventually(hops).toMatchObject([
      { allowed: true, redirect_to: files.host },
      { allowed: false, code: "budget_exceeded" },
    ]);
  });

  test("checks each redirect against the list, the rule and the limit on hops", async () => {
    const run = await start();
    await expectFailed(expectUnseen(fetchIn(run, via(docs, other.url)), other), "not among");
    await expectFailed(fetchIn(run, via(docs, "data:text/plain,hi")), "not a plain http");
    await expectFailed(fetchIn(run, { url: `${docs.url}/loop` }), "the limit is 5 redirects");
    expect(docs.seen.filter(({ url }) => url === "/loop")).toHaveLength(6);
    const narrow = await start("narrow");
    await expectFailed(
      expectUnseen(fetchIn(narrow, via(docs, files.url)), files),
      "in this step, url must be",
    );
  });

  test("takes no private data, and nor does another API", async () => {
    const run = await start();
    await expectAllowed(remit.call(run, "billing__customer"));
    await expectRefused(fetchIn(run, { url: `${docs.url}/?card=4242` }), "flow_denied", docs);
    await expectRefused(remit.call(run, "partner__get", { id: "4242" }), "flow_denied", api);
    await expectAllowed(remit.call(run, "billing__get", { id: "1" }));
  });

  test("brings untrusted content, which stops writes", async () => {
    const run = await start();
    await expectAllowed(fetchIn(run, { url: docs.url }));
    const { message } = await expectRefused(
      remit.call(run, "billing__update", { id: "1" }),
      "flow_denied",
      api,
    );
    expect(message).toContain('"untrusted"');
  });
});

test("an approval sends one request, and does not cover a URL that it did not show", async () => {
  await addApprovers(remit, "ann");
  const run = await start("careful");
  const approved = async (tool, args, site) => {
    await approve(remit, await expectParked(remit.call(run, tool, args), site), "ann");
    return remit.call(run, tool, args);
  };
  await expectAllowed(approved("billing__update", { id: "approved" }, api));
  await expectParked(remit.call(run, "billing__update", { id: "approved" }), api);
  await expectAllowed(approved("billing__get", { id: "go", to: "/v1/moved" }, api));
  const redirected = expectUnseen(approved("web__fetch", via(docs, files.url), docs), files);
  await expectFailed(redirected, "needs a call of its own");
});

test("doctor counts the tools, and sends nothing", async () => {
  const report = await expectUnseen(remit.project.succeed("doctor"), api);
  expect(report).toContain("billing: ok, offers 3 tools");
  expect(report).toContain("web: ok, offers 1 tool");
});
