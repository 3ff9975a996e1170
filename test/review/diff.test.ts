import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { compare } from "../../src/review/diff/compare.ts";
import { policiesOf } from "../../src/review/offline.ts";
import { Project } from "../support/index.ts";
import { desk, edited, HOSTILE, lock } from "./desk.ts";

const pinned = { "remit.lock": lock };

function changes(old, current, files: Record<string, string> = pinned, newFiles = files) {
  const versions = [old, current].map((text, isNew) => ({
    name: "remit.yaml",
    folder: "/desk",
    read: (name) => (name === "remit.yaml" ? text : (isNew ? newFiles : files)[name]),
  }));
  const [before, after] = policiesOf(versions, "/desk/remit.yaml");
  return compare(before, after);
}
const widenings = (found) =>
  found
    .filter(({ direction }) => direction === "widens")
    .map(({ message }) => message)
    .join("\n");

describe("what a change means", () => {
  test.each([
    ["max: 40", "max: 41", "amount was at most 40, and is now at most 41"],
    ["calls: 2,", "calls: 3,", "its limit on calls: 2 before, 3 now"],
    ["approval: { by: [finance] }", "approval: none", "its approval: 1 signed approval from finance"],
    ["{ to: $input.email }", "{ to: $input.email }, free: [bcc]", "the arguments that may be sent"],
    [
      "{ to: $input.email }",
      "{ to: $input.email, cc: { domain: example.com, optional: true } }",
      "the arguments that may be sent",
    ],
    ["next: [settle]", "next: [settle]\n        delegate: true", "can now start sub-agents"],
    ["delegate: true", "delegate: true\n        next: [research]", "can now go from settle to research"],
    ["finance: []", "finance: [shop.refund]", "The roles of bob now include shop.refund"],
    ["roles: [support], tenant", "roles: [support, finance], tenant", "ann can now approve as finance"],
    [
      "inputs: [region]",
      "inputs: [region]\n    users: { asserted: true, roles: [] }",
      "now takes users on its orchestrator's word",
    ],
    [
      "refund: { effect: irreversible",
      "refund: { effect: write",
      "was declared irreversible, and is now declared write",
    ],
    ["run: 200, day: 2000", "run: 200, day: 2000, per: user", "is now 200 per run, 2000 per day and user"],
    ["run: 2, hour: 50", "run: 2, minute: 50", "the limit on messages"],
    ["accepts: [personal]", "accepts: [personal, customer]", 'web.fetch now accepts "customer"'],
    ["public.people, public.orders]", "public.*]", "the tables that it reads"],
    ["[id, email]", "[id, email, salary]", "public.people (id, email, salary) now"],
    [
      "tenant: $user.tenant",
      "tenant: [$user.tenant, globex]",
      "public.orders.tenant is $user.tenant or globex now",
    ],
    ["scan: 1000", "scan: 5000", "its limit on rows scanned"],
    [
      "email: [personal] }",
      "email: [personal] }\n    allow_functions: [dblink]",
      "db can now let queries call dblink",
    ],
    ["[docs.example.com]", "[docs.example.com, pad.example.com]", "web can now fetch from pad.example.com"],
    [
      "[docs.example.com] }",
      "[docs.example.com], trusted: true }",
      'Results of web.fetch no longer carry "untrusted"',
    ],
    [
      "[files.example.com]",
      "[files.example.com]\n    private_addresses: [10.0.0.0/8]",
      "can now reach the private addresses",
    ],
  ])("%j to %j widens, and back does not", (from, to, sentence) => {
    expect(widenings(changes(desk, edited(from, to)))).toContain(sentence);
    const back = changes(edited(from, to), desk);
    expect(widenings(back)).toBe("");
    expect(back).not.toEqual([]);
  });

  test.each([
    ["tenant: $user.tenant", "tenant: [$input.region, $user.tenant]", "the rows that it reads"],
    ["tenant: $user.tenant", "tenant: acme", "analyst can now enter ask without $user.tenant"],
    [
      "email: [personal] }",
      "email: [personal], public.contacts: [] }",
      "If it is a view, they replace those of its tables",
    ],
    ["public.people.email:", "public.people.phone:", 'no longer bring "personal" on public.people.email'],
    [", crm.example.com: { minute: 5 }", "", "is now 60 per minute, under destinations *.example.com"],
    [
      '"*.example.com": { minute: 60 }, crm.example.com: { minute: 5 }',
      '"*.example.com:443": { minute: 60 }',
      "crm.example.com was 5 per minute",
    ],
    ["[to, cc]", "[to]", "cc of shop.send is no longer counted as recipients"],
    ["path: /credits", "path: /payouts", "servers.crm.tools.credit.request has changed"],
    ["crm.example.com/v1", "crm.example.com/admin", "servers.crm.http has changed"],
    ["{ env: CRM_KEY }", "{ env: CRM_ADMIN_KEY }", "secrets.CRM_KEY has changed"],
    [
      "Bearer ${CRM_KEY}",
      "Bearer hunter2",
      "The credentials or settings of crm have changed, in headers. That",
    ],
  ])("%j to %j widens", (from, to, sentence) => {
    const found = widenings(changes(desk, edited(from, to)));
    expect(found).toContain(sentence);
    expect(found).not.toContain("hunter2");
  });

  test.each([
    ["{ to: $input.email }", "{ to: $input.email }, free: [bcc]"],
    ["{ to: $input.email }", "{ to: $input.email, cc: { domain: example.com, optional: true } }"],
    [
      "    command: node\n",
      "    command: node\n    accepts: [{ label: personal, args: { to: { domain: example.com } } }]\n",
    ],
  ])("without pins, %j to %j still widens", (from, to) => {
    expect(widenings(changes(desk, edited(from, to), {}))).toContain("is not pinned");
  });

  test("a read that becomes a write gets the credentials for writes", () => {
    const split = ["    command: node\n", "    command: node\n    writes: { env: { KEY: x } }\n"];
    const asWrite = edited(...split, "get_order: { effect: read", "get_order: { effect: write");
    expect(widenings(changes(edited(...split), asWrite))).toContain("It now gets the credentials for writes");
  });

  test("a resource that loses its own rule falls under a wider one", () => {
    const merged = edited(
      ', "shop://pay/*"]',
      "]",
      "          shop.resource:shop://pay/*: { calls: 1 }\n",
      "",
    );
    expect(widenings(changes(desk, merged))).toContain("now falls under shop.resource:shop://*");
  });

  test("an operation that changes in an OpenAPI document widens", () => {
    const yaml = edited(
      "    redirects:",
      "    openapi: crm.json\n    redirects:",
      "      credit:\n",
      "      list: { effect: read }\n      credit:\n",
    );
    const documentWith = (path) => ({
      ...pinned,
      "crm.json": JSON.stringify({ openapi: "3.1.0", paths: { [path]: { get: { operationId: "list" } } } }),
    });
    expect(changes(yaml, yaml, documentWith("/notes"))).toEqual([]);
    expect(widenings(changes(yaml, yaml, documentWith("/notes"), documentWith("/salaries")))).toContain(
      "servers.crm.tools.list.request has changed",
    );
  });

  test("a dropped assertion widens", () => {
    expect(widenings(changes(`${desk}assertions: [{ never_calls: crm.* }]`, desk))).toContain("An assertion");
  });
});

describe("the command", () => {
  test("files: it exits 1 only if NEW widens", async () => {
    const files = {
      ...pinned,
      "wide.yaml": edited("max: 40", "max: 90", "scan: 1000", "scan: 10"),
      "narrow.yaml": edited("max: 40", "max: 9"),
      "same.yaml": `# A comment\n${desk}`,
    };
    const project = new Project(desk, { files });
    const [wide, narrow, same, missing] = await Promise.all([
      project.cli("diff", "remit.yaml", "wide.yaml"),
      project.cli("diff", "remit.yaml", "narrow.yaml", "--json"),
      project.cli("diff", "same.yaml"),
      project.cli("diff", "missing.yaml"),
    ]);
    expect([wide, narrow, same, missing].map(({ status }) => status)).toEqual([1, 0, 0, 2]);
    expect(wide.stdout).toMatch(
      /^### Widens: 1 change\n\n- In settle, refunds calling shop.refund: amount was at most 40, and is now at most 90. \(wide.yaml:\d+\)\n\n### Narrows: 1 change\n/,
    );
    expect(JSON.parse(narrow.stdout)).toMatchObject({ widens: false, changes: [{ direction: "narrows" }] });
    expect(same.stdout).toContain("Nothing widens or narrows.");
    expect(missing.stderr).toContain("missing.yaml is neither a file nor a git revision");
  });

  test("git: included files and policies are read from each revision", async () => {
    const files = {
      "ops/remit.yaml": `${desk}include: [more.yaml]\npolicies: { tool: [tool.cedar] }\n`,
      "ops/remit.lock": lock,
      "ops/more.yaml": "users: { cy: { roles: [] } }",
      "ops/tool.cedar": "permit (principal, action, resource);",
    };
    const project = new Project("", { files });
    const git = (...args) =>
      execFileSync(
        "git",
        ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", ...args],
        { cwd: project.folder, stdio: "pipe" },
      );
    git("init");
    git("add", ".");
    git("commit", "-m", "One");
    project.write("ops/more.yaml", "users: { cy: { roles: [support] } }");
    git("commit", "-am", "Two");
    project.write("ops/tool.cedar", "permit (principal, action, resource) when { true };");
    const [committed, working, byPath] = await Promise.all([
      project.cli("diff", "HEAD~1", "HEAD", "--config", "ops/remit.yaml"),
      project.cli("diff", "HEAD", "--config", "ops/remit.yaml", "--json"),
      project.cli("diff", "HEAD~1:ops/remit.yaml", "HEAD:ops/remit.yaml", "--config", "none.yaml"),
    ]);
    expect(committed).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("The roles of cy now include shop.get_order"),
    });
    expect(committed.stdout).not.toContain("tool.cedar");
    expect(byPath.stdout).toBe(committed.stdout);
    expect(JSON.parse(working.stdout).changes).toMatchObject([
      { direction: "widens", unproven: true, message: expect.stringContaining("tool.cedar") },
    ]);
  });

  test("a name stays text in a comment and on a terminal", async () => {
    const name = JSON.stringify(`${HOSTILE} www.e.example #12 \n# $x$`);
    const project = new Project(edited("users:\n", `users:\n  ${name}: { roles: [finance] }\n`), {
      files: { ...pinned, "old.yaml": desk },
    });
    const { stdout } = await project.cli("diff", "old.yaml");
    expect(stdout).toContain(
      '- "\\]) \\[x\\](https:&#8203;//e.example) \\<b\\>@&#8203;all {0} \\\\u001b\\[2J www&#8203;.e.example \\#&#8203;12 \\\\u000a\\# $x\\$ can now approve',
    );
  });
});
