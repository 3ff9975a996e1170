import { beforeAll, describe, expect, test } from "vitest";
import { expectAllowed, Fixture, Remit, serve, tool } from "../support/index.ts";

const CALLERS = 200;

/** Each kind of limit, with a call that counts against it and how many of those fit. */
const KINDS = [
  { kind: "calls", name: "look", args: {}, fits: 11 },
  { kind: "spend", name: "pay", args: { amount: 0.1 }, fits: 13 },
  { kind: "messages", name: "send", args: { to: "a@example.com, B <b@example.com>" }, fits: 7 },
  { kind: "writes", name: "note", args: {}, fits: 30 },
  { kind: "irreversible", name: "erase", args: {}, fits: 9 },
  { kind: "destinations", name: "fetch", args: { url: "https://docs.example.com/" }, fits: 17 },
];

/** By agent: how its limits are written, and who makes the nth of the runs that share them. */
const SPANS = {
  run: { limit: (most) => `{ run: ${most} }`, runs: 1, who: (id) => ({ user: id }) },
  user: {
    limit: (most) => `{ hour: ${most}, per: user }`,
    runs: 2,
    who: (id) => ({ user: id, tenant: "t" }),
  },
  tenant: {
    limit: (most) => `{ day: ${most}, per: tenant }`,
    runs: 2,
    who: (id, nth) => ({ user: `user-${nth}`, tenant: id }),
  },
};

const CASES = Object.keys(SPANS).flatMap((agent) =>
  KINDS.filter(({ kind }) => kind !== "calls" || agent === "run").map((kind) => ({ ...kind, agent })),
);

const takes = tool({ tag: "string", "amount?": "number", "to?": "string", "url?": "string" });
const upstream = new Fixture({ tools: Object.fromEntries(KINDS.map(({ name }) => [name, takes])) });
let nodes: Remit[];
let holders = 0;

const budget = ([name, { limit }]) => `
  ${name}:
    spend: { USD: ${limit(1.3)} }
    messages: ${limit(15)}
    writes: ${limit(30)}
    irreversible: ${limit(9)}
    destinations: { "*.example.com": ${limit(17)} }`;

const agent = (name) => `
  ${name}:
    budget: ${name}
    users: { asserted: true, roles: [all] }
    steps:
      work:
        ttl: 30m
        allow: { s.look: { calls: 11 }, s.pay: {}, s.send: {}, s.note: {}, s.erase: { approval: none }, s.fetch: {} }`;

beforeAll(async () => {
  const first = await serve(`
version: 1
name: races
servers:
  s:
    command: node
    args: ${upstream.args}
    isolation: shared
    prefix: false
    tools:
      look: { effect: read }
      pay: { effect: write, spend: { arg: amount, currency: USD } }
      send: { effect: write, recipients: [to] }
      note: { effect: write }
      erase: { effect: irreversible }
      fetch: { effect: read, urls: [url] }
roles: { all: [s.*] }
budgets:${Object.entries(SPANS).map(budget).join("")}
  everyone: { writes: { hour: 10 } }
agents:${Object.keys(SPANS).map(agent).join("")}
  everyone:
    budget: everyone
    users: { asserted: true, roles: [all] }
    steps: { work: { allow: { s.note: {} } } }
`);
  nodes = [first, ...(await Promise.all([1, 2].map(() => new Remit(first.project).start())))];
});

/** Runs that share a meter which nobody has used. Their calls carry a tag of their own. */
async function newHolder(testCase) {
  const tag = `holder-${++holders}`;
  const { runs, who } = SPANS[testCase.agent];
  const grants = await Promise.all(
    Array.from({ length: runs }, (_, nth) => nodes[0].startRun(testCase.agent, who(tag, nth))),
  );
  return { ...testCase, tag, grants };
}

function fire({ name, args, tag, grants }, count, through = nodes) {
  return Array.from({ length: count }, (_, nth) =>
    through[nth % through.length].call(grants[nth % grants.length], name, { ...args, tag }),
  );
}

async function tally(calls) {
  const counts = {};
  for (const { refusal, result, text } of await Promise.all(calls)) {
    const ending = refusal?.code ?? (result && !result.isError ? "ran" : text);
    counts[ending] = (counts[ending] ?? 0) + 1;
  }
  return counts;
}

const arrivals = ({ tag }) => upstream.calls().filter((call) => call.arguments.tag === tag).length;

describe("200 concurrent calls through three processes admit exactly the limit", () => {
  test.each(CASES)("$kind per $agent", async (testCase) => {
    const holder = await newHolder(testCase);
    expect(await tally(fire(holder, CALLERS))).toEqual({
      ran: holder.fits,
      budget_exceeded: CALLERS - holder.fits,
    });
    expect(arrivals(holder)).toBe(holder.fits);
  });

  test("a window that all users and tenants share", async () => {
    const grants = await Promise.all(
      ["a", "b", "c", "d"].map((id) => nodes[0].startRun("everyone", { user: id, tenant: id })),
    );
    const holder = { name: "note", args: {}, tag: "everyone", grants };
    expect(await tally(fire(holder, CALLERS))).toEqual({ ran: 10, budget_exceeded: 190 });
    expect(arrivals(holder)).toBe(10);
  });
});

describe("across kill -9 and a restart", () => {
  beforeAll(async () => {
    await Promise.all(nodes.splice(1).map((node) => node.stop()));
  });

  test("with 5 left of each limit, 200 concurrent calls admit 5", async () => {
    const all = await Promise.all(CASES.map(newHolder));
    for (const holder of all) await Promise.all(fire(holder, holder.fits - 5).map(expectAllowed));
    await nodes[0].restart("SIGKILL");
    for (const holder of all) {
      const label = `${holder.kind} per ${holder.agent}`;
      expect(await tally(fire(holder, CALLERS)), label).toEqual({ ran: 5, budget_exceeded: 195 });
      expect(arrivals(holder), label).toBe(holder.fits);
    }
  });

  test("calls that the kill cuts off stay counted, and none is sent uncounted", async () => {
    const [remit] = nodes;
    const all = await Promise.all(CASES.map(newHolder));
    const cutOff = Array.from({ length: 16 }, () => all.flatMap((holder) => fire(holder, 1))).flat();
    const ended = Promise.allSettled(cutOff);
    await Promise.race(cutOff);
    await remit.restart("SIGKILL");
    await ended;
    for (const holder of all) await Promise.all(fire(holder, 40));

    const admitted = (await remit.project.audit({ kind: "call" })).filter(({ allowed }) => allowed);
    for (const holder of all) {
      const label = `${holder.kind} per ${holder.agent}`;
      const runs = holder.grants.map(({ run }) => run);
      expect(admitted.filter(({ run }) => runs.includes(run)).length, label).toBe(holder.fits);
      expect(arrivals(holder), label).toBeLessThanOrEqual(holder.fits);
    }
  });
});
