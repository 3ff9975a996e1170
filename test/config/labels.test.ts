import { expect, test } from "vitest";
import { problemsOf, VALID } from "./fixture.ts";

const LABELLED = VALID.replace("args: [shop.js, 8080]", "$&\n    labels: [customer]");
const replacing = (old, text) => LABELLED.replace(old, () => text);
const onOrder = (keys) => replacing("get_order: { effect: read", `get_order: { effect: read, ${keys}`);
const onSend = (keys) => replacing("recipients: [to, cc]", `recipients: [to, cc], ${keys}`);
const onMail = (key) => replacing("  mail:\n", `  mail:\n    ${key}\n`);
const onSendRule = (key) => replacing("approval: none", `approval: none\n            ${key}`);
const onRefundRule = (key) => replacing("approval: { by: [finance] }", key);
const onLabel = (keys) => `${LABELLED}labels: { ${keys} }\n`;

test.each([
  onOrder("labels: [{ label: card, fields: [card] }], sanitises: [customer]"),
  onMail("accepts: [{ label: customer, args: { to: { domain: example.com } } }]"),
  onSendRule("flow: { by: [finance] }\n            new_recipients: confirm"),
  onLabel("customer: { guards: outside, approval: once }"),
])("sound use %# loads", (yaml) => expect(problemsOf(yaml)).toEqual([]));

test.each([
  ["a misspelt label in accepts", onSend("accepts: [custmer]"), "Nothing carries"],
  ["a misspelt label on a server", onMail("accepts: [custmer]"), "Nothing carries"],
  ["a misspelt label in sanitises", onOrder("sanitises: [custmer]"), "Nothing carries"],
  ["settings for no label", onLabel("custmer: { guards: writes }"), "Nothing carries"],
  ["an unknown guard", onLabel("customer: { guards: reads }"), "guards"],
  ["a label on no field", onOrder("labels: [{ label: card, fields: [crad] }]"), "no field"],
  ["a condition on no argument", onSend("accepts: [{ label: customer, args: { ot: a } }]"), "no argument"],
  ["a server's condition on no argument", onMail("accepts: [{ label: customer, args: { ot: a } }]"), "ot"],
  [
    "an input in a condition",
    onSend("accepts: [{ label: customer, args: { to: $input.email } }]"),
    "every run",
  ],
  [
    "a folder for what is no path",
    onOrder("accepts: [{ label: customer, args: { order_id: { under: a } } }]"),
    "path",
  ],
  ["flow by no role", onSendRule("flow: { by: [finanse] }"), "no role"],
  ["new_recipients by no role", onSendRule("new_recipients: { by: [finanse] }"), "no role"],
  ["a label's approval by no role", onLabel("customer: { approval: { by: [finanse] } }"), "no role"],
  ["flow that two must approve, with no role", onSendRule("flow: { count: 2 }"), "Without `by`"],
  ["flow above an amount", onRefundRule("flow: { above: 5 }"), "above"],
  ["a label's approval above an amount", onLabel("customer: { approval: { above: 5 } }"), "above"],
  ["new_recipients on a tool without recipients", onRefundRule("new_recipients: confirm"), "recipients"],
])("%s is an error", (_, yaml, cause) => {
  expect(problemsOf(yaml)[0]).toMatchObject({
    line: expect.any(Number),
    cause: expect.stringContaining(cause),
    fix: expect.stringMatching(/\w/),
  });
});
