import { expect, test } from "vitest";
import { problemsOf, VALID } from "./fixture.ts";

const ORDER = "order_id: $input.order";
const COMMAND = "command: node";

test("the file that the cases alter is valid", () => expect(problemsOf(VALID)).toEqual([]));

// What is replaced, by what, then the line, cause and fix of the error.
test.each([
  ["version: 1", "version: 2", 1, "must be 1", "1"],
  ["version: 1", 'version: "1"', 1, "must be 1", "Remove the quotes"],
  ["name: helpdesk", "name: ../x", 2, "a name of", "letters"],
  [COMMAND, "comand: node", 5, '"comand" is not a key', '"command"'],
  ["effect: read", "effect: reed", 9, "read or write", '"read"'],
  ["{ effect: read }", "{}", 9, "effect is missing", "read or write"],
  ["{ effect: read }", "read", 9, "must be a map", "{"],
  ["ttl: 5m", "ttl: 300", 34, "a duration", "5m"],
  ["calls: 10", "calls: -1", 39, "at least 0", "at least 0"],
  ["calls: 10", "calls: 10\n            calls: 11", 40, "given twice", "remove"],
  ["    command", "\tcommand", 5, "not valid YAML", "spaces"],
  ['"${SHOP_KEY}"', "${SHOP_KEY}", 7, "not valid YAML", "quote"],
  ["[shop.*, mail.send]", "[*]", 17, "not valid YAML", "quote"],
  ["ttl: 5m", "ttl:\u00a05m", 34, "no-break space", "ordinary space"],
  ["calls: 10", 'calls: "10"', 39, "a number", "Remove the quotes"],
  ["USD: {", "usd: {", 23, '"usd"', "capitals"],

  [COMMAND, `${COMMAND}\n    accepts: [customer]`, 6, 'label "customer"', "labels"],
  [COMMAND, 'postgres: "${URL}"', 6, "`args` has no effect", "Remove it"],
  [COMMAND, "http: {}", 5, "must be text", "Write text"],
  ["calls: 10", "tables: [public.orders]", 39, "a postgres server", "Remove it"],

  ["shop.get_order:", "shop.get_ordr:", 36, "no declared tool", '"shop.get_order"'],
  ["shop.get_order:", "shop__get_order:", 36, "neither a tool", '"shop.get_order"'],
  ["[support]", "[suport]", 20, "no role", '"support"'],
  ["[settle]", "[setle]", 40, "no step", '"settle"'],
  ["budget: desk", "budget: dsk", 29, "no budget", '"desk"'],
  ["arg: amount", "arg: amout", 10, "no argument", '"amount"'],
  ["[id, status]", "[id, stats]", 38, "no field", '"status"'],
  [ORDER, "orderid: A", 37, "no argument", '"order_id"'],
  [ORDER, "order_id: $input.ordr", 37, "not an input", '"$input.order"'],
  [ORDER, "order_id: 17", 37, "takes string", "quotes"],
  [ORDER, "order_id: $input.most", 37, "takes string", "Declare"],
  [ORDER, "order_id: { max: 5 }", 37, "takes string", "condition"],
  [ORDER, "order_id: { max: $input.most }", 37, "takes string", "condition"],
  [ORDER, "order_id: { under: $input.most }", 37, "$input.most is", "Declare"],
  [ORDER, "order_id: { pattern: '(?=a)' }", 37, "not valid", "RE2"],
  [ORDER, "order_id: { within: { from: 2026-02-01, to: 2026-01-01 } }", 37, "nothing is", "Widen"],
  [ORDER, "order_id: { host: 'https://a.test' }", 37, "not a host", "example.com"],
  [ORDER, 'order_id: "${ORDER}"', 37, "only under `servers`", "$input"],
  [ORDER, "view: long", 37, "never accepts", '"short"'],
  ["max: 200", "max: $input.order", 44, "$input.order is", "Declare"],
  ["max: 200", "min: 300, max: 200", 44, "nothing is", "Widen"],
  ["max: 200", "maximum: 200", 44, '"maximum"', "max"],
  ["domain: example.com", "domain: 'example.com:25'", 47, "not a mail domain", "example.com"],
  ["calls: 10", "ttl: 6m", 39, "outlast", "Lower"],

  ["${SHOP_KEY}", "${UNSET}", 7, "UNSET is not set", "Set UNSET"],
  ["${SHOP_KEY}", "${SHOP_KEY:-x}", 7, "does not name a variable", "${NAME}"],
  ["https://mail", "mail", 12, "not an http", "https://"],

  ["writes: { run: 5 }", "writes: {}", 43, "shop.refund writes", "writes: { run"],
  ["{ USD: {", "{ EUR: {", 43, "spends USD", "budgets.desk"],
  ["messages: { run: 2, hour: 50 }", "", 46, "sends messages", "messages: { run"],
  ["{ mail.example.com:", "{ example.com:", 46, "calls mail.example.com", "destinations"],
  ["budget: desk", "", 43, "no budget", "agents.refunds.budget"],
])("%s → %s", (from, to, line, cause, fix) => {
  const [problem] = problemsOf(VALID.replace(from, () => to));
  expect(problem).toMatchObject({
    file: "remit.yaml",
    line,
    cause: expect.stringContaining(cause),
    fix: expect.stringContaining(fix),
  });
});

test("all the mistakes of one kind are reported together", () => {
  const problems = problemsOf(VALID.replace("ttl:", "tll:").replace("calls:", "call:"));
  expect(problems.map(({ line }) => line).sort()).toEqual([34, 39]);
});

const levels = (level) =>
  Array.from({ length: 30 }, (_, at) => `a${at + 1}: &a${at + 1} ${level(`*a${at}`)}`);

test.each(
  [
    ["nested lists", `a: ${"[".repeat(20_000)}${"]".repeat(20_000)}`, "nest"],
    ["nested blocks", `a:\n ${"- ".repeat(20_000)}x`, "nest"],
    [
      "multiplying aliases",
      ["a0: &a0 [x]", ...levels((alias) => `[${alias}, ${alias}]`)].join("\n"),
      "alias",
    ],
    [
      "multiplying merges",
      ["a0: &a0 {x: 1}", ...levels((alias) => `{<<: [${alias}, ${alias}]}`)].join("\n"),
      "alias",
    ],
    ["an alias inside its anchor", "a: &a [*a]", "anchor"],
    ["UTF-16", Buffer.from(`\ufeff${VALID}`, "utf16le"), "UTF-8"],
    ["a file past the size limit", `# ${"x".repeat(16 * 1024 * 1024)}`, "REMIT_CONFIG_BYTES"],
  ].map(([name, content, word]) => ({ name, content, word })),
)("$name is refused, with the cause", ({ content, word }) => {
  const [{ file, cause, fix }] = problemsOf(content);
  expect(file).toContain("remit.yaml");
  expect(`${cause} ${fix}`).toContain(word);
});
