import { expect, test } from "vitest";
import {
  delegate,
  expectAllowed,
  expectParked,
  expectRefused,
  Fixture,
  readPlan,
  serve,
  tool,
} from "../support/index.ts";

const upstream = new Fixture({ tools: { send: tool({ to: "string", "cc?": "string", "text?": "string" }) } });
const remit = await serve(`
version: 1
name: recipients
servers:
  mail:
    command: node
    args: ${upstream.args}
    tools: { send: { effect: write, recipients: [to, cc] } }
roles: { staff: [mail.*], security: [] }
users: { ann: { roles: [staff] }, bob: { roles: [staff] }, sam: { roles: [security] } }
budgets: { post: { writes: { run: 20 }, messages: { run: 20 } } }
agents:
  mailer:
    budget: post
    start: careful
    steps:
      careful: { delegate: true, next: [free, strict, once], allow: { mail.send: { new_recipients: confirm } } }
      free: { next: [careful], allow: { mail.send: { new_recipients: none } } }
      once: { allow: { mail.send: { new_recipients: once } } }
      strict: { allow: { mail.*: { new_recipients: confirm }, mail.send: { new_recipients: { by: [security] } } } }
`);
const start = (user = "ann") => remit.startRun("mailer", { user });
const send = (grant, args) => expectAllowed(remit.call(grant, "mail__send", args));
const park = (grant, args) => expectParked(remit.call(grant, "mail__send", args), upstream);

async function confirm(grant, args) {
  const { plan, hash } = await readPlan(remit, grant, await park(grant, args));
  expect((await remit.asAgent("mailer", `POST /v1/plans/${plan}/confirm`, { hash })).status).toBe(200);
}

async function introduce(grant, to) {
  await confirm(grant, { to });
  await send(grant, { to });
}

test("the first message to an address asks; the user's later ones do not, in any run or spelling", async () => {
  await introduce(await start(), "kim@example.com");
  await send(await start(), { to: "Kim <KIM@example.com>", text: "again" });
  await park(await start("bob"), { to: "kim@example.com" });
});

test("a new address beside a known one asks, and the plan names it", async () => {
  const grant = await start();
  await introduce(grant, "lee@example.com");
  for (const args of [
    { to: "lee@example.com, eve@example.org" },
    { to: "lee@example.com", cc: "eve@example.org" },
  ])
    expect((await readPlan(remit, grant, await park(grant, args))).new_recipients).toEqual([
      "eve@example.org",
    ]);
});

test("a declined address stays new", async () => {
  const grant = await start();
  const args = { to: "mal@example.org" };
  await remit.asAgent("mailer", `POST /v1/plans/${await park(grant, args)}/decline`, {});
  await expectRefused(remit.call(grant, "mail__send", args), "approval_rejected", upstream);
  await park(await start(), args);
});

test("a message that nobody was asked about introduces nobody", async () => {
  const free = await remit.enterStep(await start(), "free");
  await send(free, { to: "ned@example.org" });
  await park(await remit.enterStep(free, "careful"), { to: "ned@example.org" });
});

test("`once` does not carry over to the next new address", async () => {
  const grant = await remit.enterStep(await start(), "once");
  await introduce(grant, "oli@example.org");
  await park(grant, { to: "pia@example.org" });
});

test("the most specific rule says who must approve", async () => {
  const grant = await remit.enterStep(await start(), "strict");
  const { needs } = await readPlan(remit, grant, await park(grant, { to: "quin@example.org" }));
  expect(JSON.stringify(needs)).toContain("security");
});

test("a sub-agent asks too", async () => {
  await park(await delegate(remit, await start(), { allow: { "mail.send": {} } }), { to: "rex@example.org" });
});
