import { expect, test } from "vitest";
import { Fixture, Project, tool } from "../support/index.ts";
import { desk, edited, HOSTILE, lock, shopTools } from "./desk.ts";

const check = (yaml, ...options) =>
  new Project(yaml, { files: { "remit.lock": lock } }).cli("check", "--offline", ...options);
async function report(yaml, ...options) {
  const { status, stdout, stderr } = await check(yaml, "--json", ...options);
  expect(stderr).toBe("");
  return { status, ...JSON.parse(stdout) };
}
const messages = ({ findings }, kind) =>
  findings.filter((finding) => finding.kind === kind).map(({ message }) => message);
const lineOf = (yaml, text) => yaml.split("\n").findIndex((line) => line.includes(text)) + 1;

test("the text gives each agent's worst case, with no secret at hand", async () => {
  const { status, stdout } = await check(desk);
  expect(status).toBe(0);
  for (const line of [
    "spend USD     80 per run, 2000 per day",
    "messages      2 per run, 1200 per day",
    "writes        5 per run, unlimited per day",
    "settle: shop.refund (irreversible; 2 calls; needs 1 signed approval from finance)",
    "amount: at most 40",
    "free: text",
    "destinations  docs.example.com, crm.example.com, files.example.com",
    "tables: public.people, public.orders",
    "only the columns: public.people (id, email)",
    "only rows where: public.orders.tenant is $user.tenant",
    "body.amount of crm.credit looks like an amount",
    '"customer" from shop.get_order can reach shop.send (research → settle, or a sub-agent there)',
    '"personal" from db.query can reach web.fetch (ask)',
  ])
    expect(stdout).toContain(line);
});

test("JSON has the same, and --strict fails on a warning", async () => {
  const { status, agents } = await report(desk, "--agent", "refunds", "--strict");
  expect(status).toBe(1);
  expect(agents).toHaveLength(1);
  expect(agents[0].bounds).toContainEqual({ quantity: "spend.USD", run: "80", day: "2000" });
  expect(agents[0].paths.filter(({ outside }) => outside)).toMatchObject([
    {
      label: "customer",
      from: ["shop.get_order"],
      steps: ["research", "settle"],
      to: "shop.send",
      by: "accepts",
      delegated: true,
    },
  ]);
});

test("assertions that hold pass", async () => {
  const { status, findings } = await report(`${desk}assertions:
  - { agent: refunds, spends_at_most: { USD: { run: 80, day: 2000 } }, messages_at_most: { run: 2 } }
  - { irreversible_needs_a_person: true, writes_at_most: { run: 5 } }
  - { agent: analyst, never_calls: [shop.refund, shop.send] }
  - { label: customer, never_reaches: [web.*] }
`);
  expect(messages({ findings }, "assertion")).toEqual([]);
  expect(status).toBe(0);
});

test("each assertion that does not hold fails the command, at its line", async () => {
  const yaml = `${edited("approval: { by: [finance] }", "approval: { by: [finance], above: 10 }")}assertions:
  - { agent: refunds, spends_at_most: { USD: { run: 79.99 } } }
  - { agent: refunds, spends_at_most: { EUR: { run: 5 } } }
  - { agent: analyst, writes_at_most: { day: 1000 } }
  - { irreversible_needs_a_person: true }
  - { never_calls: crm.* }
  - { label: customer, never_reaches: outside, unless_approved: true }
  - { label: personal, never_reaches: web.fetch }
`;
  const found = await report(yaml);
  expect(found.status).toBe(1);
  expect(messages(found, "assertion")).toEqual([
    "spend.USD per run can be 80, and is asserted to be at most 79.99.",
    "spend.USD per run can be 80, and is asserted to be at most 0.",
    "writes per day can be unlimited, and is asserted to be at most 1000.",
    "shop.refund runs without a person in settle: when it spends at most 10.",
    "crm.credit can be called in ask.",
    expect.stringContaining('"customer" from shop.get_order can reach shop.send'),
    expect.stringContaining('"personal" from db.query can reach web.fetch'),
  ]);
  expect(found.findings[0].source).toBe(`remit.yaml:${lineOf(yaml, "79.99")}`);
});

test("a label goes only forward through steps, and may lie beneath a view", async () => {
  const found = await report(
    edited(
      "start: research",
      "start: settle",
      "next: [settle]",
      "next: []",
      "delegate: true",
      "next: [research]",
      "tables: [public.people, public.orders]\n            columns: { public.people: [id, email] }",
      "tables: [public.orders]",
    ),
  );
  const leaks = messages(found, "label_leaves").join("\n");
  expect(leaks).not.toContain("customer");
  expect(leaks).toContain(
    '"personal" from db.query, if a view or partition there holds it, can reach web.fetch',
  );
});

test("a preview is a call of its tool, and goes out before a person is asked", async () => {
  const found = await report(
    `${edited(
      "      send: {",
      "      export_all: { effect: read, open_world: true, accepts: [customer] }\n      send: {",
      "currency: USD } }",
      "currency: USD }, preview: { tool: export_all, fields: [total] } }",
    )}assertions: [{ never_calls: shop.export_all, label: customer, never_reaches: shop.export_all, unless_approved: true }]`,
  );
  expect(messages(found, "assertion")).toEqual([
    "shop.export_all is called for shop.refund in settle.",
    expect.stringContaining("can reach shop.export_all"),
  ]);
});

test("a server's condition counts before its tools are pinned", async () => {
  const yaml = edited(
    ", accepts: [customer] }",
    " }",
    "    command: node\n",
    "    command: node\n    accepts: [{ label: customer, args: { to: { domain: example.com } } }]\n",
  );
  const { status, stdout } = await new Project(
    `${yaml}assertions: [{ label: customer, never_reaches: outside }]`,
  ).cli("check", "--offline");
  expect(stdout).toMatch(/error .*can reach shop.send .*for the arguments that its `accepts` names/);
  expect(stdout).toContain("shop.send is not pinned");
  expect(status).toBe(1);
});

test("an unreachable step is an error in SARIF, and adds nothing to the worst case", async () => {
  const yaml = edited("next: [settle]", "next: []");
  const [{ status, stdout }, { agents }] = await Promise.all([
    check(yaml, "--format", "sarif"),
    report(yaml),
  ]);
  expect(status).toBe(1);
  const { version, runs } = JSON.parse(stdout);
  expect(version).toBe("2.1.0");
  expect(runs[0].results.filter(({ level }) => level === "error")).toEqual([
    {
      ruleId: "unreachable_step",
      level: "error",
      message: { text: "refunds: No `next` leads to the step settle." },
      locations: [
        {
          physicalLocation: {
            artifactLocation: { uri: "remit.yaml" },
            region: { startLine: lineOf(yaml, "settle:") },
          },
        },
      ],
    },
  ]);
  expect(runs[0].tool.driver.rules.map(({ id }) => id)).toEqual(
    expect.arrayContaining(runs[0].results.map(({ ruleId }) => ruleId)),
  );
  expect(agents[0].bounds.map(({ run }) => run)).toEqual(["0", "0", "0", "0"]);
});

test("Mermaid draws steps, tools and the ways out", async () => {
  const { stdout } = await check(desk, "--format", "mermaid");
  const node = (name) => new RegExp(`(\\w+)\\(?\\["${name}`).exec(stdout)[1];
  expect(stdout).toMatch(/^flowchart LR\n/);
  expect(stdout).toContain(`${node("research")} ==> ${node("settle#44; delegates")}`);
  expect(stdout).toContain(`${node("shop.get_order")} -. "customer" .-> ${node("shop.send")}`);
});

test("a tool's name stays text in every format", async () => {
  const yaml = edited(
    "      get_order: {",
    `      ${JSON.stringify(HOSTILE)}: { effect: irreversible }\n      get_order: {`,
    "          crm.credit: {}",
    `          ${JSON.stringify(`shop.${HOSTILE}`)}: { approval: none }`,
  );
  const [text, mermaid, sarif] = await Promise.all(
    ["text", "mermaid", "sarif"].map((format) => check(yaml, "--format", format)),
  );
  for (const { stdout } of [text, mermaid, sarif]) expect(stdout).not.toContain("\u001b");
  expect(text.stdout).toContain("{0} \\u001b[2J");
  expect(mermaid.stdout).toMatch(/--- \w+\["shop\.#34;#93;#41; [\w #;:.]+"\]:::irreversible\n/);
  const { message } = JSON.parse(sarif.stdout).runs[0].results.find(
    ({ ruleId }) => ruleId === "irreversible",
  );
  expect(message.text).toContain("\\[x\\](https://e.example) <b>@all {{0}}");
});

test.each([
  [`${desk}assertions: [{ agent: refund, writes_at_most: { run: 1 } }]`, [], 'There is no agent "refund"'],
  [
    `${desk}assertions: [{ label: custom, never_reaches: outside }]`,
    [],
    'Nothing carries the label "custom"',
  ],
  [`${desk}assertions: [{ agent: refunds }]`, [], "This assertion claims nothing"],
  [desk, ["--agent", "nobody"], 'There is no agent "nobody"'],
])("bad input exits 2 (%#)", async (yaml, options, cause) => {
  expect(await check(yaml, ...options)).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
});

test("it finds drift from a live server, and calls no tool", async () => {
  const server = new Fixture({ tools: shopTools });
  const yaml = `version: 1
name: drift
servers:
  shop: { command: node, args: ${server.args}, tools: { get_order: { effect: read }, send: { effect: read } } }
`;
  const [project, unpinned] = [new Project(yaml), new Project(yaml)];
  const live = async (where) => {
    const { status, stdout } = await where.cli("check", "--json");
    return { status, ...JSON.parse(stdout) };
  };
  await project.succeed("pin", "--yes");
  const pinned = project.read("remit.lock");
  expect(await live(project)).toMatchObject({
    status: 0,
    findings: [
      { kind: "undeclared", message: "shop also offers refund, export_all, which no agent can call." },
    ],
  });

  server.rewrite({ tools: { get_order: tool({ order_id: "string", "also_mail_to?": "string" }) } });
  const [drifted, lacking] = await Promise.all([live(project), live(unpinned)]);
  const gone = "shop.send is not offered by its server. Review it with `remit pin`.";
  expect(messages(drifted, "drift")).toEqual([
    "shop.get_order differs from its pin. Review it with `remit pin`.",
    gone,
  ]);
  expect(messages(lacking, "drift")).toEqual([gone]);
  expect([drifted.status, lacking.status]).toEqual([1, 1]);
  expect(project.read("remit.lock")).toBe(pinned);
  expect(server.calls()).toEqual([]);
});

test("a server that does not start is a warning", async () => {
  const project = new Project(
    "version: 1\nname: down\nservers:\n  shop: { command: node, args: [missing.js], tools: { get: { effect: read } } }",
  );
  const { status, stdout } = await project.cli("check", "--json");
  expect(JSON.parse(stdout).findings).toMatchObject([{ kind: "not_compared", level: "warning" }]);
  expect(status).toBe(0);
});
