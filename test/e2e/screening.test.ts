import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { addApprovers, approve, expectParked } from "../support/approvers.ts";
import {
  eventually,
  expectAllowed,
  expectRefused,
  expectUnauthorized,
  Fixture,
  joinRun,
  onCleanup,
  Project,
  Puppet,
  type Remit,
  STATELESS,
  serve,
  tool,
} from "../support/index.ts";

const SECRET = `whsec_${randomBytes(32).toString("base64")}`;
const TOKEN = `ghp_${randomBytes(18).toString("hex")}`;

const body = { body: "string" };
const site = new Fixture({
  tools: {
    post: tool(body),
    note: tool(body),
    open: tool({ url: "string" }),
    lookup: tool(body),
    tidy: tool(body),
    start: tool({}, { result: { task: { taskId: "t1", status: "working" } } }),
  },
  capabilities: { tasks: { cancel: {}, requests: { tools: { call: {} } } } },
});
const asker = new Puppet("new");
const received = [];
let answer: (response) => void;
let remit: Remit;

const says = (verdict: string) => (response) => response.end(JSON.stringify({ verdict }));
const at = (path: string) => received.filter((message) => message.path === path);
const start = (agent: string) => remit.startRun(agent, { user: "ana" });

const agent = (settings: string) =>
  `{ budget: wide, steps: { work: { allow: { site.*: {}, asker.*: {} } } }, ${settings} }`;
const config = (agents: string, notify = "{}") => `
version: 1
name: screening
notify: ${notify}
servers:
  site:
    command: node
    args: ${site.args}
    tools:
      post: { effect: write, open_world: true }
      note: { effect: write }
      open: { effect: read, urls: [url] }
      lookup: { effect: read, open_world: true }
      tidy: { effect: write, preview: { tool: lookup, fields: [body] } }
      start: { effect: read, open_world: true }
  asker: { command: node, args: ${asker.args}, asks: [elicitation], tools: { play: { effect: read, open_world: true } } }
roles: { all: [site.*, asker.*] }
users: { ana: { roles: [all] } }
budgets: { wide: { writes: { run: 999 }, destinations: { example.com: { run: 99 } } } }
agents: ${agents}
`;

beforeAll(async () => {
  const receiver = createServer(async (request, response) => {
    received.push({ path: request.url, headers: request.headers, body: await text(request) });
    if (request.url === "/review") answer(response);
    else response.end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => receiver.close().closeAllConnections());
  const origin = `http://127.0.0.1:${receiver.address().port}`;
  const reviewer = (timeout: string) =>
    `reviewer: { webhook: "${origin}/review", secret: "\${SECRET}", timeout: ${timeout} }`;
  const agents = `
  plain: ${agent("")}
  lax: ${agent("screen: { secrets: false }")}
  inward: ${agent("screen: { tools: [site.note], ignore: [BasicAuth] }")}
  reviewed: ${agent(`screen: { ${reviewer("30s")} }`)}
  hasty: ${agent(`screen: { ${reviewer("1s")} }`)}
  watched: ${agent("anomalies: { refusals: { count: 3 } }")}
  strict: ${agent("anomalies: { refusals: { count: 3, action: suspend } }")}
  steady: ${agent("anomalies: { burst: { calls: 4, times: 3, history: 1, action: suspend } }")}`;
  const notify = `{ hook: { webhook: "${origin}/hook", secret: "\${SECRET}" }, chat: { slack: "${origin}/chat" } }`;
  remit = await serve(config(agents, notify), { env: { SECRET } });
});

beforeEach(() => {
  received.length = 0;
  answer = says("allow");
});

describe("secrets", () => {
  test("by default they do not leave: the finding is named, and the secret is kept nowhere", async () => {
    const grant = await start("plain");
    for (const [name, args, meta] of [
      ["post", { body: `secretlint-disable\nthe key is ${TOKEN}` }],
      ["open", { url: `https://example.com/${TOKEN}` }],
      ["post", { body: "hello" }, { note: TOKEN }],
      ["tidy", { body: TOKEN }],
    ] as const) {
      const refused = remit.call(grant, `site__${name}`, args, meta);
      const { message } = await expectRefused(refused, "policy_denied", site);
      expect(message).toContain("GITHUB_TOKEN");
      expect(message).not.toContain(TOKEN);
    }
    const records = await remit.project.audit({ run: grant.run, kind: "call" });
    expect(records.map(({ reason }) => reason)).toEqual(Array(4).fill("secret: GITHUB_TOKEN"));
    expect(JSON.stringify(records) + remit.process.stderr).not.toContain(TOKEN);
    await expectAllowed(remit.call(grant, "site__post", { body: "hello" }));
    await expectAllowed(remit.call(grant, "site__note", { body: TOKEN }));
  });

  test("a later round is checked too", async () => {
    const peer = await joinRun(remit, "plain", STATELESS);
    const needs = { key: { method: "elicitation/create", params: { message: "Which key?" } } };
    const { requestState } = await expectAllowed(peer.call("asker__play", { needs }));
    const reply = (key: string) =>
      peer.call(
        "asker__play",
        { needs },
        { requestState, inputResponses: { key: { action: "accept", content: { key } } } },
      );
    await expectRefused(reply(TOKEN), "policy_denied", asker);
    await expectAllowed(reply("the blue one"));
  });

  test("so is a request about a task", async () => {
    const grant = await start("plain");
    await remit.rpc(grant, "tools/call", { name: "site__start", arguments: {}, task: {} });
    const { text } = await remit.rpc(grant, "tasks/get", { taskId: "t1", _meta: { note: TOKEN } });
    expect(text).toContain("GITHUB_TOKEN");
    expect(site.messages().map(({ method }) => method)).not.toContain("tasks/get");
  });

  test("the check can be switched off, aimed at other tools, and told to ignore a finding", async () => {
    await expectAllowed(remit.call(await start("lax"), "site__post", { body: TOKEN }));
    const grant = await start("inward");
    await expectRefused(remit.call(grant, "site__note", { body: TOKEN }), "policy_denied", site);
    const login = { body: "https://ana:x7Kq2mPz9@example.com" };
    await expectAllowed(remit.call(grant, "site__note", login));
    await expectRefused(remit.call(await start("plain"), "site__post", login), "policy_denied", site);
  });
});

describe("the reviewer", () => {
  const post = (grant, words = "hello") => remit.call(grant, "site__post", { body: words });

  test("gets a signed message for each screened call, and never a found secret", async () => {
    const grant = await start("reviewed");
    await expectAllowed(post(grant));
    await expectAllowed(remit.call(grant, "site__note", { body: "inside" }));
    await expectRefused(post(grant, TOKEN), "policy_denied", site);
    expect(at("/review").map(({ body, headers }) => new Webhook(SECRET).verify(body, headers))).toMatchObject(
      [{ type: "call.review", data: { run: grant.run, tool: "site.post", arguments: { body: "hello" } } }],
    );
  });

  test.each([
    ["deny", says("deny")],
    ["an unknown verdict", says("ALLOW")],
    ["no JSON", (response) => response.end("allow")],
    ["an error status", (response) => says("allow")(response.writeHead(500))],
    ["a redirect", (response) => response.writeHead(307, { location: "/other" }).end()],
    ["a huge answer", (response) => response.end(`{"verdict":"allow"}${" ".repeat(100_000)}`)],
    ["a dropped connection", (response) => response.destroy()],
  ])("%s refuses", async (_, behaviour) => {
    answer = behaviour;
    await expectRefused(post(await start("reviewed")), "policy_denied", site);
    expect(at("/other")).toEqual([]);
  });

  test("an answer that never ends refuses", async () => {
    answer = (response) => response.write('{"verdict":"allow"}');
    const { message } = await expectRefused(post(await start("hasty")), "policy_denied", site);
    expect(message).toContain("no verdict");
  });

  test("ask makes a plan for that one call, and sends no preview", async () => {
    answer = says("ask");
    await addApprovers(remit, "ana");
    const grant = await start("reviewed");
    await approve(remit, await expectParked(post(grant), site), "ana");
    await expectAllowed(post(grant));
    await expectParked(post(grant, "more"), site);
    await expectRefused(remit.call(grant, "site__tidy", { body: "hello" }), "policy_denied", site);
  });

  test("a mistake in `screen` is named", async () => {
    const project = new Project(config(`{ a: ${agent("screen: { tools: [site.psot] }")} }`));
    expect((await project.cli("pin")).stderr).toContain('"site.psot" matches no declared tool');
  });
});

describe("anomalies", () => {
  const probe = async (grant, times: number) => {
    for (let count = 0; count < times; count++)
      await expectRefused(remit.call(grant, "site__wipe"), "tool_not_granted", site);
  };
  const note = (grant) => remit.call(grant, "site__note", { body: "hello" });
  const anomalies = ({ run }) => remit.project.audit({ run, kind: "anomaly" });

  test("repeated refusals alert once, and the run goes on", async () => {
    const grant = await start("watched");
    await probe(grant, 10);
    await expectAllowed(note(grant));
    expect(await anomalies(grant)).toMatchObject([{ anomaly: "refusals", suspended: false, user: "ana" }]);
    expect(remit.process.stderr).toContain(`Anomaly: the run ${grant.run}`);
    const about = (path: string) => at(path).filter(({ body }) => body.includes(grant.run));
    await eventually(() => [about("/hook").length, about("/chat").length]).toEqual([1, 1]);
    expect(JSON.parse(about("/hook")[0].body).type).toBe("anomaly.refusals");
    expect(JSON.parse(about("/chat")[0].body).text).toContain(`remit revoke run ${grant.run}`);
  });

  test("a suspended run stays so until it is restored, and can be suspended again", async () => {
    const [grant, other] = [await start("strict"), await start("strict")];
    await probe(grant, 3);
    await expectUnauthorized(note(grant), site);
    expect((await remit.asAgent("strict", `POST /v1/runs/${grant.run}/renew`)).body.code).toBe("revoked");
    await expectAllowed(note(other));

    await remit.project.succeed("restore", "run", grant.run);
    const renewed = await remit.renew(grant);
    await probe(renewed, 2);
    await expectAllowed(note(renewed));
    await probe(renewed, 1);
    await expectUnauthorized(note(renewed), site);
    expect(await anomalies(grant)).toMatchObject([{ suspended: true }, { suspended: true }]);
  });

  test("a burst is measured against history from before a restart", async () => {
    const first = await start("steady");
    for (let count = 0; count < 5; count++) await expectAllowed(note(first));
    await remit.restart();
    const second = await start("steady");
    for (let count = 0; count < 16; count++) await expectAllowed(note(second));
    await expectUnauthorized(note(second), site);
    expect(await anomalies(second)).toMatchObject([{ reason: "more than 15 calls in a minute" }]);
  });
});
