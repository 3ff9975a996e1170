import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { eventually, expectRefused, Fixture, onCleanup, Project, Remit, tool } from "../support/index.ts";

const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;
const SECRET = newSecret();
const HOOK = "/hook";
const SLACK = "/services/T0/B0/slack-path-7c1f";

const shop = new Fixture({ tools: { refund: tool({ amount: "number", memo: "string" }) } });
const received = [];
/** The status and headers with which the receiver answers a request. */
let answer: (notice: { path?: string }) => [number, Record<string, string>?];
let origin: string;
let remit: Remit;

const project = (notify) =>
  new Project(
    `
version: 1
name: notices
notify: ${notify}
servers:
  shop:
    command: node
    args: ${shop.args}
    tools: { refund: { effect: irreversible, spend: { arg: amount, currency: USD } } }
roles: { all: [shop.*] }
budgets: { b: { writes: { run: 9 }, spend: { USD: { run: 99 } } } }
agents:
  clerk:
    budget: b
    users: { asserted: true, roles: [all] }
    steps: { work: { allow: { shop.refund: { approval: confirm } } } }
`,
    { env: { SECRET, SLACK_URL: origin + SLACK } },
  );

beforeAll(async () => {
  const receiver = createServer(async (request, response) => {
    const notice = { path: request.url, headers: request.headers, body: await text(request), at: Date.now() };
    const [status, headers] = answer(notice);
    received.push({ ...notice, status });
    response.writeHead(status, headers).end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => receiver.close());
  origin = `http://127.0.0.1:${receiver.address().port}`;
  remit = await new Remit(
    project(
      `{ hook: { webhook: "${origin}${HOOK}", secret: "\${SECRET}" }, chat: { slack: "\${SLACK_URL}" } }`,
    ),
  ).start();
});

beforeEach(() => {
  answer = () => [200];
});

async function openPlan(user = "ana") {
  const grant = await remit.startRun("clerk", { user, tenant: "acme" });
  const ask = () =>
    expectRefused(
      remit.call(grant, "shop__refund", { amount: 12.5, memo: "private memo" }),
      "approval_required",
      shop,
    );
  const { plan } = await ask();
  const { hash } = (await remit.asAgent("clerk", `GET /v1/plans/${plan}`)).body;
  return { plan, hash, run: grant.run, ask };
}

const noticesOf = (plan, to = HOOK) =>
  received.filter(({ path, body }) => path === to && body.includes(plan));
const verified = ({ body, headers }) => new Webhook(SECRET).verify(body, headers);

async function arrived(count, plan, to = HOOK) {
  await eventually(() => noticesOf(plan, to).length).toBeGreaterThanOrEqual(count);
  return noticesOf(plan, to);
}

test("a pending plan is announced once, signed, and without its arguments", async () => {
  const { plan, hash, run, ask } = await openPlan();
  await ask();
  await arrived(1, (await openPlan()).plan);
  const [notice, ...more] = await arrived(1, plan);
  expect(more).toEqual([]);
  expect(verified(notice)).toMatchObject({
    type: "plan.pending",
    data: {
      plan,
      hash,
      run,
      user: "ana",
      tenant: "acme",
      tool: "shop.refund",
      cost: { "spend.USD": "12.5" },
    },
  });
  expect(notice.body).not.toContain("private memo");
  expect(() => verified({ ...notice, body: notice.body.replace("12.5", "1.25") })).toThrow();
  expect(() => new Webhook(newSecret()).verify(notice.body, notice.headers)).toThrow();
});

test.each([
  ["approved", ({ plan, hash }) => [`POST /v1/plans/${plan}/confirm`, { hash }]],
  ["rejected", ({ plan }) => [`POST /v1/plans/${plan}/decline`, {}]],
  ["cancelled", ({ plan }) => [`DELETE /v1/plans/${plan}`]],
])("a plan that is %s is announced to each target", async (state, request) => {
  const opened = await openPlan();
  expect((await remit.asAgent("clerk", ...request(opened))).status).toBeLessThan(300);
  const hooks = await arrived(2, opened.plan);
  expect(hooks.map((notice) => verified(notice).type).sort()).toEqual(
    [`plan.${state}`, "plan.pending"].sort(),
  );
  expect(hooks[0].headers["webhook-id"]).not.toBe(hooks[1].headers["webhook-id"]);
  const chat = await arrived(2, opened.plan, SLACK);
  expect(chat.map(({ body }) => JSON.parse(body).text).join()).toContain(`${opened.plan} is ${state}`);
});

test("in Slack's format, a hostile name makes no mention, link or hidden text", async () => {
  const { plan } = await openPlan("<!channel> <https://other.example|Approve> & *x* \u202e");
  const [{ body, headers }] = await arrived(1, plan, SLACK);
  const { text, blocks } = JSON.parse(body);
  expect(headers["content-type"]).toBe("application/json");
  expect(text).toContain("&lt;!channel&gt; &lt;https://other.example|Approve&gt; &amp; *x*");
  expect(text).toContain("12.5 USD");
  expect(text).not.toMatch(/[<>\u202e]|private memo/);
  expect(blocks).toEqual([{ type: "section", text: { type: "plain_text", text, emoji: false } }]);
});

test("a failed notice is sent again under its id after Retry-After; a 410 ends it", async () => {
  let failures = 1;
  answer = ({ path }) => (path === SLACK ? [410] : failures-- > 0 ? [429, { "retry-after": "2" }] : [200]);
  const { plan } = await openPlan();
  const [first, second] = await arrived(2, plan);
  expect(second.headers["webhook-id"]).toBe(first.headers["webhook-id"]);
  expect(second.headers["webhook-timestamp"]).not.toBe(first.headers["webhook-timestamp"]);
  expect(verified(second)).toEqual(verified(first));
  expect(second.at - first.at).toBeGreaterThanOrEqual(2000);
  expect(noticesOf(plan, SLACK)).toHaveLength(1);
  expect(remit.process.stderr).toContain("A notice to chat failed (HTTP status 410). It is dropped.");
  expect(remit.process.stderr).not.toContain(SLACK);
});

test("a redirect is a failure, and is not followed", async () => {
  let redirects = 1;
  answer = ({ path }) => (path === HOOK && redirects-- > 0 ? [307, { location: `${origin}/moved` }] : [200]);
  const { plan } = await openPlan();
  expect((await arrived(2, plan)).map(({ status }) => status)).toEqual([307, 200]);
  expect(noticesOf(plan, "/moved")).toEqual([]);
});

test("an undelivered notice survives kill -9", async () => {
  answer = () => [503];
  const { plan } = await openPlan();
  await arrived(1, plan);
  await remit.stop("SIGKILL");
  answer = () => [200];
  await remit.start();
  // If the kill came during an attempt, that attempt's lease must first run out.
  await expect.poll(() => noticesOf(plan).at(-1).status, { timeout: 40_000 }).toBe(200);
  expect(verified(noticesOf(plan).at(-1)).data.plan).toBe(plan);
});

test.each([
  ["secret: whsec_c2hvcnQ=", "at least 24 bytes"],
  [`slack: "\${SLACK_URL}"`, "exactly one of the two"],
])("a webhook with %s is an error at start", async (more, wording) => {
  const { status, stderr } = await project(`{ n: { webhook: "${origin}", ${more} } }`).cli(
    "serve",
    "--port",
    "0",
  );
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining(wording) });
});
