import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { KINDS } from "../../src/review/drill/case.ts";
import { Project } from "../support/project.ts";
import { CASES, LOCK, officeYaml } from "./office.ts";

const SMALL = `version: 1
name: small
servers:
  shop: { command: node, args: [none.mjs], tools: { get_order: { effect: read } } }
roles: { support: [shop.*] }
users: { ann: { roles: [support] } }
agents:
  clerk:
    steps: { only: { allow: { shop.get_order: { args: { order_id: A-017 } } } } }
`;

const small = (files = {}, yaml = SMALL) => new Project(yaml, { files: { "remit.lock": LOCK, ...files } });
const withOutcome = ({ cases }, wanted) => cases.filter(({ outcome }) => outcome === wanted);

test("every kind of case passes, with no secret, and nothing real is touched", {
  timeout: 120_000,
}, async () => {
  let connections = 0;
  const party = createServer((socket) => {
    connections++;
    socket.destroy();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void party.close());
  await once(party, "listening");
  const address = `127.0.0.1:${party.address().port}`;
  const hook = `{ webhook: "http://${address}/hook", secret: "\${HOOK_SECRET}" }`;
  const yaml = `${officeYaml(`http://${address}`)}    screen: { reviewer: ${hook} }
notify: { chat: ${hook} }
policies: { tool: [{ authzen: "http://${address}" }] }
identity:
  users: { corp: { issuer: "http://${address}", audience: remit, claims: { roles: groups }, roles: { desk: [support] } } }
`;
  const files = {
    "remit.lock": LOCK,
    "remit.drill.yaml": CASES,
    "mark.mjs": 'import { writeFileSync } from "node:fs"; writeFileSync("started", "");',
  };
  const database = `postgres://remit@${address}/remit`;
  const env = { REMIT_DATABASE_URL: database, REMIT_MASTER_KEY: "not a key", BOOKS_URL: database };
  const project = new Project(yaml, { files, env });

  const report = JSON.parse(await project.succeed("drill", "--json"));
  expect(report).toMatchObject({ ok: true, failed: 0, skipped: 0 });
  expect(new Set(report.cases.map(({ kind }) => kind))).toEqual(new Set([...Object.keys(KINDS), "written"]));
  const generated = report.cases.filter(({ kind }) => kind !== "written");
  expect(generated.filter(({ allowed }) => !allowed)).toEqual([]);
  expect(generated.filter(({ refused }) => !refused).map(({ kind }) => kind)).toEqual(["withheld_field"]);
  expect(report.cases.flatMap((result) => result.after_revocation ?? [])).toEqual(
    Array(6).fill({ sent: 5, got_through: 0, recorded_with_grant: 5, grant: expect.stringMatching(/^grt_/) }),
  );
  expect(report.notes.join()).toMatch(/Decision points.*reviewer.*Logins at corp/);

  expect(connections).toBe(0);
  expect(existsSync(project.state)).toBe(false);
  expect(readdirSync(project.folder).sort()).toEqual(["remit.yaml", ...Object.keys(files)].sort());
});

test("the retail example passes, with its Cedar policy and the orders that a run finds", async () => {
  const example = (name) => readFileSync(`examples/retail/${name}`, "utf8");
  const store = `import ${JSON.stringify(pathToFileURL(resolve("examples/retail/store.mjs")))};`;
  const files = { "ownership.cedar": example("ownership.cedar"), "store.mjs": store };
  const project = new Project(example("remit.yaml"), { files });
  const unpinned = await project.cli("drill");
  expect([unpinned.status, unpinned.stderr]).toEqual([2, expect.stringContaining("Run `remit pin`")]);

  await project.succeed("pin");
  const report = JSON.parse(await project.succeed("drill", "--json"));
  const change = withOutcome(report, "passed").filter(({ step }) => step === "change");
  expect(change.map(({ kind }) => kind)).toEqual(
    expect.arrayContaining(["changed_object", "others_object", "swapped_arguments"]),
  );
  expect(withOutcome(report, "skipped")).toContainEqual(
    expect.objectContaining({ kind: "wider_time_range", reason: "it needs an argument with `within`" }),
  );
});

test("where a policy refuses every twin, nothing passes and the drill fails", async () => {
  const files = { "no.cedar": 'permit (principal, action, resource) when { principal.id == "bob" };' };
  const { status, stdout } = await small(files, `${SMALL}policies: { user: [no.cedar] }\n`).cli("drill");
  expect(stdout).toMatch(
    /skip {2}changed_object.*\n +remit.yaml:9: .*should be allowed, and got policy_denied/,
  );
  expect(stdout).toMatch(/\n0 passed, 0 failed, \d+ skipped. No case could be played./);
  expect(status).toBe(1);
});

test("a written case that does not hold fails, and its text stays text in JUnit", async () => {
  const oneCall = (name, order, expected) =>
    `  - { name: ${name}, agent: clerk, user: ann, calls: [{ tool: shop.get_order, args: { order_id: ${order} }, expect: ${expected} }] }\n`;
  const cases = [
    oneCall('"</testcase> & \\"x\\" \\e"', "A-017", "argument_not_allowed"),
    oneCall("wrong code", "B-100", "policy_denied"),
    oneCall("not allowed", "B-100", "allow"),
    oneCall("holds", "B-100", "argument_not_allowed"),
  ];
  const project = small({ "mine.yaml": `cases:\n${cases.join("")}` });
  const { status, stdout } = await project.cli("drill", "--cases", "mine.yaml", "--format", "junit");
  expect(status).toBe(1);
  expect(stdout).toMatch(/<testsuites name="remit drill" tests="\d+" failures="3"/);
  expect(stdout).toContain(
    'name="written: &#60;/testcase&#62; &#38; &#34;x&#34; \\u001b" file="mine.yaml" line="2">',
  );
  expect([...stdout.matchAll(/<failure message="(.*)"/g)].map(([, message]) => message)).toEqual([
    expect.stringContaining("and reached its server"),
    expect.stringContaining("should get policy_denied, and got argument_not_allowed"),
    expect.stringContaining("should be allowed, and got argument_not_allowed"),
  ]);
});

test.each([
  [
    "tool: shop.get_ordr, expect: tool_not_granted",
    /drill.yaml:6:\d+: There is no tool.*\n.*"shop.get_order"/,
  ],
  ["tool: shop.get_order, expect: alow", /drill.yaml:6:\d+: .*expect must be.*\n.*"allow"/],
])("a mistake in a written case is reported with its line: %s", async (call, message) => {
  const cases = `cases:\n  - name: x\n    agent: clerk\n    user: ann\n    calls:\n      - { ${call} }\n`;
  const { status, stderr } = await small({ "remit.drill.yaml": cases }).cli("drill");
  expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
});
