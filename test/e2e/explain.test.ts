import { describe, expect, test } from "vitest";
import { cliWith, expectAllowed, Fixture, Project, serve, tool } from "../support/index.ts";
import { startDecisionPoint } from "./decision-point.ts";
import { Directory, DOC_TYPE, doc, lineOf } from "./records.ts";

const point = await startDecisionPoint(({ resource }) => ({ decision: resource.id !== "vetoed" }));
const DOCS = [
  doc("mine"),
  doc("vetoed"),
  doc("theirs", { owner: "bo" }),
  doc("held", { tags: ["hold"] }),
  doc("foreign", { tenant: "other" }),
];
const directory = new Directory(DOCS);
const docs = new Fixture({
  tools: { read: tool({ id: "string", "format?": "string" }), wipe: tool(), stats: tool(), secret: tool() },
});
const YAML = `version: 1
name: explain
servers:
  docs:
    command: node
    args: ${docs.args}
    env: { KEY: "\${DOCS_KEY}" }
    tools:
      read: { effect: read, objects: { id: Doc } }
      wipe: { effect: read }
      stats: { effect: read }
  directory: ${directory.server}
objects:
  Doc: ${DOC_TYPE}
policies:
  user: [own.cedar]
  tool:
    - { authzen: "${point.url}", timeout: 1m }
roles:
  staff: [docs.read, docs.stats]
  admin: [docs.*]
users:
  ana: { roles: [staff], tenant: acme }
agents:
  clerk:
    inputs: [format]
    steps:
      work:
        allow:
          docs.wipe: {}
          docs.read:
            args:
              format: { equals: $input.format, optional: true }
`;
const CEDAR = `permit (principal, action, resource is Tool);
@mask("pay") permit (principal, action, resource is Doc) when { resource.owner == principal.id };
forbid (principal, action, resource is Doc) when { resource.tags.contains("hold") };
`;
const files = { "own.cedar": CEDAR };
const remit = await serve(YAML, { files, env: { DOCS_KEY: "key-of-the-docs" } });
const at = (part) => lineOf("remit.yaml", YAML, part);
const start = (more) => remit.startRun("clerk", { user: "ana", inputs: { format: "pdf" }, ...more });
const explain = (...args) => cliWith(remit.project, { DOCS_KEY: "" }, "explain", ...args);
const verdicts = ({ layers }) => layers.map(({ layer, verdict }) => `${layer}: ${verdict}`);
const WHO = ["--agent", "clerk", "--user", "ana", "--input", "format=pdf"];

function whatIf(name, args) {
  const { owner, tenant, state, tags } = DOCS.find(({ id }) => id === args.id) ?? {};
  const attributes = owner ? Object.entries({ owner, tenant, state, "Doc.tags": tags.join() }) : [];
  const given = attributes.flatMap((pair) => ["--attribute", pair.join("=")]);
  return explain(...WHO, "--tool", name, "--args", JSON.stringify(args), ...given);
}

test.each([
  ["docs__secret", {}, "tool declaration", at("    tools:")],
  ["docs__read", { id: 7 }, "tool declaration", at("read: {")],
  ["docs__wipe", {}, "roles", at("staff: [")],
  ["docs__stats", {}, "step rule", at("work:")],
  ["docs__read", { id: "mine", format: "doc" }, "step rule", at("format: {")],
  ["docs__read", { id: "*" }, "objects", at("read: {")],
  ["docs__read", { id: "foreign" }, "objects", at("  Doc:")],
  ["docs__read", { id: "theirs" }, "Cedar (user)", "own.cedar:2"],
  ["docs__read", { id: "held" }, "Cedar (user)", "own.cedar:3"],
])("%s %j: the gateway, its record and the what-if agree on %s", async (name, args, layer, rule) => {
  const supposed = await whatIf(name, args);
  expect([docs.calls(), directory.calls(), point.requests]).toEqual([[], [], []]);
  const { refusal } = await remit.call(await start(), name, args);
  const [file, line] = rule.split(":");
  const text = remit.project.read(file).split("\n")[line - 1].trim();
  for (const { status, body } of [supposed, await explain(refusal.decision)]) {
    expect(status).toBe(1);
    expect(body).toMatchObject({ verdict: "deny", code: refusal.code, changes: [{ rule, text }] });
    expect(verdicts(body).filter((each) => each.endsWith("deny"))).toEqual([`${layer}: deny`]);
  }
});

describe("a past decision", () => {
  test("that allowed shows every layer, and so do its look-up and its grant", async () => {
    const grant = await start();
    directory.hold([...DOCS, doc("fresh")]);
    await expectAllowed(remit.call(grant, "docs__read", { id: "fresh" }));
    const records = await remit.project.audit({ run: grant.run });
    const [issue, lookUp, call] = records.filter(({ kind }) => kind === "grant" || kind === "call");
    const { status, body } = await explain(call.decision);
    expect([status, body.changes]).toEqual([0, []]);
    expect(verdicts(body)).toEqual(
      ["roles", "tool declaration", "step rule", "Cedar (user)", "decision point (tool)"].map(
        (layer) => `${layer}: allow`,
      ),
    );
    expect((await explain(lookUp.decision)).body.notes).toEqual([expect.stringContaining(call.decision)]);
    expect((await explain(issue.decision)).body.layers).toMatchObject([
      { layer: "broker", rules: [at("work:")] },
    ]);
  });

  test("names the decision point that refused, as text for a person", async () => {
    const { refusal } = await remit.call(await start(), "docs__read", { id: "vetoed" });
    const { stdout } = await remit.project.cli("explain", refusal.decision);
    expect(stdout).toMatch(/^Refused: policy_denied\n/);
    expect(stdout).toMatch(/deny +decision point \(tool\) +remit.yaml:\d+ +Doc "vetoed"/);
    expect(stdout).toContain(`To change: ${at("authzen")}\n  - { authzen:`);
  });

  test("does not blame the files for a grant that asked for less", async () => {
    const { refusal } = await remit.call(await start({ allow: {} }), "docs__read", { id: "mine" });
    const { body } = await explain(refusal.decision);
    expect([verdicts(body), body.changes]).toEqual([["roles: allow", "step rule: allow", "grant: deny"], []]);
  });

  test("quotes no line of a file that has changed since", async () => {
    const { refusal } = await remit.call(await start(), "docs__read", { id: "held" });
    remit.project.write("own.cedar", `// A new first line\n${CEDAR}`);
    const { body } = await explain(refusal.decision).finally(() => remit.project.write("own.cedar", CEDAR));
    expect(body.changes).toEqual([{ rule: "own.cedar:3" }]);
    expect(body.notes[0]).toContain("has changed");
  });

  test("that is not in the journal is a finding", async () => {
    expect(await explain("dec_none")).toMatchObject({ status: 1, body: { code: "not_found" } });
  });
});

describe("a what-if", () => {
  test("leaves a decision point open, and lists the obligations", async () => {
    const { status, body } = await whatIf("docs.read", { id: "mine" });
    expect([status, body.verdict, point.requests]).toEqual([1, "open", []]);
    expect(verdicts(body).slice(-2)).toEqual(["Cedar (user): allow", "decision point (tool): open"]);
    expect(body.obligations).toContain("masks pay");
  });

  test("asks for the attributes that it lacks, and shows every refusal at once", async () => {
    const { body } = await explain(
      ...WHO,
      "--tool",
      "docs.read",
      "--args",
      '{"id":"x","format":"doc","more":1}',
    );
    expect(verdicts(body).slice(0, 4)).toEqual([
      "roles: allow",
      "tool declaration: deny",
      "step rule: deny",
      "objects: open",
    ]);
    expect(body.layers[3].detail).toContain("--attribute owner=");
  });

  test("works before the first start, and starts no server", async () => {
    const started = docs.processes().length;
    const project = new Project(YAML, { files });
    const { body } = await cliWith(project, {}, "explain", ...WHO, "--tool", "docs.wipe");
    expect(verdicts(body).slice(0, 2)).toEqual(["roles: deny", "tool declaration: open"]);
    expect(docs.processes()).toHaveLength(started);
  });

  test.each([
    [[], "nothing to explain"],
    [["dec_x", "--user", "ana"], "no what-if options"],
    [[...WHO.slice(0, 4), "--tool", "docs.read"], "--input format="],
    [[...WHO, "--tool", "docs.read", "--step", "wrok"], '"work"'],
    [[...WHO, "--tool", "docs.read", "--args", "[1]"], "JSON object"],
    [[...WHO, "--tool", "docs.read", "--attribute", "onwer=ana"], '"owner"'],
  ])("refuses %j", async (args, message) => {
    expect(await explain(...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  });
});
