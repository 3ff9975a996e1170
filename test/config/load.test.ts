import { join } from "node:path";
import { expect, test } from "vitest";
import { resolveLaunches } from "../../src/config/launch.ts";
import { formatLock, parseLock } from "../../src/config/lock.ts";
import { parseJson, stringifyJson } from "../../src/model/json.ts";
import { Redactor } from "../../src/model/secrets.ts";
import { loadPolicy, problemsOf, VALID } from "./fixture.ts";

const MAIN = `${VALID}include: [bot/agent.yaml]\n`;
const AGENT =
  "agents:\n  bot:\n    steps:\n      read:\n        allow:\n          shop.get_order:\n            args: { order_id: { under: docs } }\n";
const including = (text) => ({ files: { "bot/agent.yaml": text } });

test("an included rule names its own file, and its paths start beside it", () => {
  const policy = loadPolicy(MAIN, including(AGENT));
  const step = policy.step("bot", "read");
  const { args } = policy.scopeFor({ agent: "bot", user: "ann" }, step, {}).permits.get("shop.get_order");
  expect(policy.sourceOf(step, "shop.get_order")).toBe("bot/agent.yaml:6");
  expect(args.order_id.conditions).toEqual([
    { kind: "under", bound: [join(policy.config.folder, "bot/docs")] },
  ]);
  expect(policy.version).not.toBe(loadPolicy(MAIN, including(AGENT.replace("docs", "src"))).version);
});

test.each([
  [AGENT.replace("order_id", "order"), 7, "no argument"],
  [AGENT.replace("bot", "refunds"), 2, "already defined at remit.yaml:28"],
  ["include: [../remit.yaml]", 1, '"include" is not a key'],
])("a mistake in an included file is placed there (%#)", (text, line, cause) => {
  expect(problemsOf(MAIN, including(text))).toMatchObject([
    { file: "bot/agent.yaml", line, cause: expect.stringContaining(cause) },
  ]);
});

test("a missing include is placed where it is named", () => {
  expect(problemsOf(MAIN)).toMatchObject([
    { file: "remit.yaml", line: 49, cause: "There is no file bot/agent.yaml." },
  ]);
});

test("a byte order mark and Windows line ends leave the policy version alone", () => {
  expect(loadPolicy(`\ufeff${VALID.replaceAll("\n", "\r\n")}`).version).toBe(loadPolicy(VALID).version);
});

test("a variable is filled in once, as data, and is masked from then on", () => {
  const redactor = new Redactor();
  const secret = "a: ${MAIL_TOKEN} $& b";
  const policy = loadPolicy(VALID.replace("8080", () => '"$${HOME}", 007'));
  const { target } = resolveLaunches(
    policy.config,
    { SHOP_KEY: secret, MAIL_TOKEN: "mail-secret" },
    redactor,
  ).get("shop");
  expect(target).toMatchObject({
    args: ["shop.js", "${HOME}", "007"],
    env: { SHOP_KEY: secret, DEBUG: "true" },
  });
  expect(redactor.text(`${secret} mail-secret`)).toBe("[redacted] [redacted]");
  expect(policy.content).not.toContain("shop-secret");
});

test.each([
  ["01234", '"01234"'],
  ["+15551234", '"+15551234"'],
  ["no", '"no"'],
  ["9007199254740993", "9007199254740993"],
])("the value %s stays as it was typed", (typed, json) => {
  const { spec } = loadPolicy(VALID.replace("$input.order", typed), { pins: {} }).config;
  expect(stringifyJson(spec.agents.refunds.steps.research.allow["shop.get_order"].args.order_id)).toBe(json);
});

test("many users can share one anchor, directly or by merging", () => {
  const users = Array.from(
    { length: 10_500 },
    (_, at) => `  u${at}: ${at % 2 ? "*staff" : "{ <<: *staff, tenant: b }"}\n`,
  );
  const { spec } = loadPolicy(
    VALID.replace("ann:", "ann: &staff").replace("budgets:", `${users.join("")}budgets:`),
  ).config;
  expect([spec.users.u10498, spec.users.u10499]).toEqual([
    { roles: ["support"], tenant: "b" },
    { roles: ["support"], tenant: "acme" },
  ]);
});

test("the lock file keeps digits, and a damaged one says how to recover", () => {
  const pins = new Map([["a.b", parseJson('{"name":"b","inputSchema":{"maximum":9223372036854775807}}')]]);
  expect(parseLock(formatLock(pins), "remit.lock")).toEqual(pins);
  for (const text of ["", "<<<<<<< HEAD", '{"version":2,"tools":{}}'])
    expect(() => parseLock(text, "remit.lock")).toThrow(/^remit\.lock: .*\n {2}Restore it/);
});
