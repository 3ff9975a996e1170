import { beforeAll, describe, expect, test } from "vitest";
import { expectAllowed, expectRefused, Fixture, type Remit, serve, tool } from "../support/index.ts";

// The schemas accept anything, so that it is the budget that judges each value.
const shop = new Fixture({
  tools: {
    pay: tool({ "amount?": {} }),
    charge: tool({ "cents?": {}, "currency?": {} }),
    order: tool({ items: {} }),
    search: tool(),
    quote: tool({ "total?": {} }),
    buy: tool({ "total?": {} }),
    send: tool({ "to?": {}, "cc?": {} }),
    fetch: tool({ url: {} }),
    note: tool(),
    erase: tool(),
    fail: tool({}, { error: { code: -32000, message: "No." } }),
    crash: tool({}, { crash: true }),
  },
});
const far = new Fixture({ tools: { ping: tool(), post: tool() } });
let farServer: Awaited<ReturnType<Fixture["listen"]>>;
let remit: Remit;
let users = 0;

const steps = `
    users: { asserted: true, roles: [all] }
    steps: { work: { allow: { shop.*: { approval: none }, far.*: {} }, next: [work] } }`;

beforeAll(async () => {
  farServer = await far.listen();
  remit = await serve(`
version: 1
name: budgets
servers:
  shop:
    command: node
    args: ${shop.args}
    isolation: shared
    prefix: false
    tools:
      pay: { effect: write, spend: { arg: amount, currency: USD } }
      charge: { effect: write, spend: { arg: cents, currency_arg: currency, unit: minor } }
      order: { effect: write, spend: [{ arg: items.price, currency: USD }, { amount: 0.05, currency: USD }] }
      search: { effect: read, spend: { amount: 0.1, currency: USD } }
      quote: { effect: read }
      buy: { effect: write, preview: { tool: quote, fields: [total] }, spend: { preview: total, currency: USD } }
      send: { effect: write, recipients: [to, cc] }
      fetch: { effect: read, urls: [url] }
      note: { effect: write }
      erase: { effect: irreversible }
      fail: { effect: write }
      crash: { effect: write }
  far:
    url: ${farServer.url}
    isolation: shared
    prefix: false
    tools: { ping: { effect: read }, post: { effect: write } }
roles: { all: [shop.*, far.*] }
budgets:
  small:
    spend: { USD: { run: 0.3 }, JPY: { run: 500 }, KWD: { run: 1 } }
    messages: { run: 3 }
    writes: { run: 4 }
    irreversible: { run: 1 }
    destinations: { ${farServer.host}: { run: 2 }, "*.example.com": { run: 3 }, api.example.com: { run: 1 } }
  windows:
    spend: { USD: [{ day: 10, per: user }, { day: 15, per: tenant }] }
    messages: { run: 1 }
    writes: { minute: 2, hour: 2, per: user }
    destinations: { ${farServer.host}: { run: 9 } }
agents:
  small:
    budget: small${steps}
  windows:
    budget: windows${steps}
  plain:
    budget: small
    users: { asserted: true, roles: [all] }
    steps: { work: { allow: { shop.*: {} } } }
`);
});

/** A new run, by default for a new user of a new tenant. */
async function start(agent = "small", who = { user: `user-${++users}`, tenant: `tenant-${users}` }) {
  const grant = await remit.startRun(agent, who);
  return {
    grant,
    who,
    allowed: (name, args?) => expectAllowed(remit.call(grant, name, args)),
    refused: (name, args?, code = "budget_exceeded", upstream = shop) =>
      expectRefused(remit.call(grant, name, args), code, upstream),
  };
}

const meters = async (...options) =>
  JSON.parse(await remit.project.succeed("budget", "--json", ...options)).meters;

describe("money", () => {
  test("0.1 and 0.2 fill a limit of 0.3 exactly", async () => {
    const run = await start();
    await run.allowed("pay", { amount: 0.1 });
    await run.allowed("pay", { amount: "0.20" });
    await run.refused("pay", { amount: 1e-30 });
    await run.allowed("pay", { amount: 0 });
  });

  test("digits that a double would lose still count", async () => {
    const { grant } = await start();
    const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"amount":0.30000000000000000001}}}`;
    await expectRefused(remit.mcp(grant, call), "budget_exceeded", shop);
  });

  test.each([
    ["usd", 30, "0.3 USD per run; this call needs 0.01"],
    ["JPY", 500, "500 JPY per run; this call needs 1"],
    ["KWD", 1000, "1 KWD per run; this call needs 0.001"],
  ])("the minor unit of %s is its own", async (currency, cents, wording) => {
    const run = await start();
    await run.allowed("charge", { cents, currency });
    expect((await run.refused("charge", { cents: 1, currency })).message).toContain(
      `${wording}, and 0 is left`,
    );
  });

  test("fixed costs, major and minor units draw on one meter for each currency", async () => {
    const run = await start();
    await run.allowed("search");
    await run.allowed("charge", { cents: 10, currency: "USD" });
    await run.allowed("pay", { amount: 0.1 });
    await run.refused("search");
    await run.allowed("charge", { cents: 500, currency: "JPY" });
  });

  test("the amounts in a list add up with a fee, and none offsets another", async () => {
    const run = await start();
    await run.refused("order", { items: [{ price: 0.2 }, { price: 0.06 }] });
    await run.refused("order", { items: [{ price: 5 }, { price: -5 }] }, "invalid_arguments");
    await run.refused("order", { items: [{ price: 0.1 }, {}] }, "invalid_arguments");
    await run.allowed("order", { items: [{ price: 0.2 }, { price: 0.05 }] });
  });

  test("an amount from the preview is counted, and a bad one stops the call", async () => {
    const { grant } = await start();
    const endings = [];
    for (const total of [0.25, 0.06, -1, "free", 0.05])
      endings.push((await remit.call(grant, "buy", { total })).refusal?.code);
    expect(endings).toEqual([
      undefined,
      "budget_exceeded",
      "invalid_arguments",
      "invalid_arguments",
      undefined,
    ]);
    const bought = shop.calls().filter(({ name }) => name === "buy");
    expect(bought.map((call) => call.arguments.total)).toEqual([0.25, 0.05]);
  });

  const BAD = [
    undefined,
    null,
    -0.01,
    "-1",
    "",
    " 1",
    "1,00",
    "$1",
    "0x1",
    "NaN",
    "1e999",
    "١",
    true,
    [],
    {},
  ];
  test.each(BAD.map((amount) => ({ amount })))("the amount $amount is refused", async (args) => {
    const { message } = await (await start()).refused("pay", args, "invalid_arguments");
    expect(message).toContain("amount must be given as a plain decimal number");
  });

  test.each([
    [{ cents: 1.5, currency: "USD" }, "invalid_arguments", "a whole number of minor units"],
    [{ cents: -1, currency: "USD" }, "invalid_arguments", "a whole number of minor units"],
    [{ cents: 1 }, "invalid_arguments", "must name one currency"],
    [{ cents: 1, currency: ["USD", "JPY"] }, "invalid_arguments", "must name one currency"],
    [{ cents: 1, currency: "EUR" }, "budget_exceeded", 'no budget in "EUR"'],
  ])("%j is refused", async (args, code, wording) => {
    expect((await (await start()).refused("charge", args, code)).message).toContain(wording);
  });
});

describe("recipients", () => {
  test.each([
    [{ to: "a@x.example" }, 1],
    [{ to: ["a@x.example", "b@x.example"] }, 2],
    [{ to: "a@x.example,b@x.example, c@x.example" }, 3],
    [{ to: "a@x.example; b@x.example" }, 2],
    [{ to: "a@x.example b@x.example" }, 2],
    [{ to: "a@x.example\r\nBcc: b@x.example" }, 2],
    [{ to: "a@x.example," }, 1],
    [{ to: '"Doe, Jane" <j@x.example>' }, 1],
    [{ to: '"Doe, Jane" <j@x.example>, Zoë <z@x.example>' }, 2],
    [{ to: "Team: a@x.example, b@x.example;" }, 2],
    [{ to: ["a@x.example, b@x.example"], cc: "c@x.example" }, 3],
    [{ to: [{ name: "Doe, Jane", email: "j@x.example" }, { email: "k@x.example" }] }, 2],
    [{ to: "+15550100 +15550101" }, 2],
    [{ to: "#general, #random" }, 2],
    [{ to: "a@x.example", cc: "" }, 1],
    [{}, 1],
  ])("%j counts as %i", async (args, count) => {
    const run = await start();
    await run.allowed("send", args);
    const { message } = await run.refused("send", { to: ["a", "b", "c", "d"] });
    expect(message).toContain(`3 messages per run; this call needs 4, and ${3 - count} is left`);
  });
});

describe("destinations", () => {
  test("each URL counts under its most specific pattern, however the host is spelt", async () => {
    const run = await start();
    await run.allowed("fetch", { url: "https://api.example.com/a" });
    expect((await run.refused("fetch", { url: "HTTP://API.Example.com.:8080/" })).message).toContain(
      "to api.example.com per run",
    );
    await run.allowed("fetch", { url: ["https://a.example.com", "https://b.example.com"] });
    await run.refused("fetch", { url: ["https://a.example.com", "https://a.example.com"] });
    await run.allowed("fetch", { url: "https://c.example.com" });
  });

  test.each(
    [
      "https://other.example/",
      "https://a.example.com.other.example/",
      "https://a.example.com@other.example/",
      "https://other.example\\.example.com/",
      "ftp://a.example.com/",
      "a.example.com",
      ["https://a.example.com", "https://other.example"],
      7,
    ].map((url) => ({ url })),
  )("$url is not a destination", async (args) => {
    await (await start()).refused("fetch", args, "destination_not_allowed");
  });

  test("a remote server's host is counted", async () => {
    const run = await start();
    await run.allowed("ping");
    await run.allowed("post");
    await run.refused("ping", {}, "budget_exceeded", far);
  });
});

describe("writes", () => {
  test("by default only an irreversible call waits for a person, and takes nothing while it waits", async () => {
    const run = await start("plain");
    await run.allowed("search");
    await run.refused("erase", {}, "approval_required");
    for (let left = 4; left > 0; left--) await run.allowed("note");
  });

  test("an irreversible call is also a write, a read is neither, and a refused call takes nothing", async () => {
    const run = await start();
    await run.allowed("erase");
    expect((await run.refused("erase")).message).toContain("irreversible");
    await run.refused("pay", { amount: 1 });
    for (let left = 3; left > 0; left--) await run.allowed("note");
    const { message, retry_after } = await run.refused("note");
    expect(message).toBe(
      "Refused: the limit is 4 writes per run; this call needs 1, and 0 is left. Waiting will not help.",
    );
    expect(retry_after).toBeUndefined();
    await run.allowed("search");
  });

  test("neither a new token nor a new step resets a run's meters", async () => {
    const run = await start();
    await run.allowed("erase");
    const grant = await remit.enterStep(await remit.renew(run.grant), "work");
    await expectRefused(remit.call(grant, "erase"), "budget_exceeded", shop);
  });
});

describe("windows", () => {
  test("users and tenants are counted apart, and a refusal says when to retry", async () => {
    const [ana, ben, otherAna] = await Promise.all([
      start("windows", { user: "ana", tenant: "acme" }),
      start("windows", { user: "ben", tenant: "acme" }),
      start("windows", { user: "ana", tenant: "globex" }),
    ]);
    await ana.allowed("pay", { amount: 9.5 });
    const { message, retry_after } = await (await start("windows", ana.who)).refused("pay", { amount: 1 });
    expect(message).toMatch(/10 USD per day and user; this call needs 1, and 0.5 is left. Try again in \d/);
    expect(retry_after).toBeGreaterThan(86_300);
    expect(retry_after).toBeLessThanOrEqual(86_400 + 144);
    expect((await ben.refused("pay", { amount: 6 })).message).toContain("15 USD per day and tenant");
    await otherAna.allowed("pay", { amount: 10 });
  });

  test("an amount above the whole limit is not worth a retry", async () => {
    const refusal = await (await start("windows")).refused("pay", { amount: 11 });
    expect(refusal.message).toContain("Waiting will not help.");
    expect(refusal.retry_after).toBeUndefined();
  });

  test("of several limits that are used up, the refusal names the one that lasts longest", async () => {
    const run = await start("windows");
    await run.allowed("note");
    await run.allowed("send");
    const hourly = await run.refused("note");
    expect(hourly.message).toContain("2 writes per hour");
    expect(hourly.retry_after).toBeGreaterThan(3500);
    expect((await run.refused("send")).message).toMatch(/per run; .* Waiting will not help/);
  });
});

describe("remit budget", () => {
  test("shows each holder's windows, and with --run the run's own limits", async () => {
    const run = await start("windows");
    await run.allowed("pay", { amount: 1.25 });
    const spend = { budget: "windows", quantity: "spend.USD", span: "day", used: "1.25" };
    const windows = [
      { ...spend, ...run.who, limit: "10", left: "8.75" },
      { ...spend, tenant: run.who.tenant, limit: "15", left: "13.75" },
    ];
    const [all, own] = await Promise.all([meters("windows"), meters("--run", run.grant.run)]);
    expect(all).toEqual(expect.arrayContaining(windows));
    expect(own).toEqual(expect.arrayContaining(windows));
    expect(own.find(({ quantity }) => quantity === "messages")).toMatchObject({ span: "run", left: "1" });
  });

  test("its table tells apart users of one name in two tenants", async () => {
    await (await start("windows", { user: "sam", tenant: "north" })).allowed("pay", { amount: 1 });
    await (await start("windows", { user: "sam", tenant: "south" })).allowed("pay", { amount: 2 });
    const table = await remit.project.succeed("budget");
    expect(table).toMatch(/spend\.USD +day +north +sam +1 +10 +9$/m);
    expect(table).toMatch(/spend\.USD +day +south +sam +2 +10 +8$/m);
  });

  test("names a budget or a run that does not exist", async () => {
    const { project } = remit;
    const [budget, run] = await Promise.all([
      project.cli("budget", "smal"),
      project.cli("budget", "--run", "x"),
    ]);
    expect(budget).toMatchObject({ status: 2, stderr: expect.stringContaining("small") });
    expect(run).toMatchObject({ status: 1, stderr: expect.stringContaining("There is no run x") });
  });
});

test("a reservation is released only when the call was not sent", async () => {
  const run = await start();
  expect((await remit.call(run.grant, "fail")).error.message).toBe("No.");
  expect((await remit.call(run.grant, "crash")).refusal.code).toBe("outcome_unknown");
  await run.allowed("post");
  await farServer.stop();
  for (let tries = 0; tries < 3; tries++) await run.refused("post", {}, "upstream_unavailable", far);
  const used = (await meters("--run", run.grant.run)).map(({ quantity, used }) => [quantity, used]);
  expect(Object.fromEntries(used)).toMatchObject({ writes: "3", [`destinations.${farServer.host}`]: "1" });
});
