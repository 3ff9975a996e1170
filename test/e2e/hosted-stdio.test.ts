import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import {
  eventually,
  expectAllowed,
  expectRefused,
  Fixture,
  Project,
  parseJsonLines,
  tempFolder,
  tool,
} from "../support/index.ts";
import { ON_POSTGRES } from "../support/postgres.ts";
import { hostV1, RawLines, stdioClients } from "../support/stdio.ts";
import { desk, deskProject, WORKFLOW } from "./hosted-desk.ts";

const READING = "steps: { work: { allow: { desk.read: {} } } }";
const JOB = ["--agent", "helper", "--unattended"];

function projectOf(servers: Record<string, object>) {
  const names = Object.keys(servers).map((name) => `${name}.*`);
  return new Project(
    JSON.stringify({
      version: 1,
      name: "plain",
      servers,
      roles: { all: names },
      users: { ada: { roles: ["all"] } },
      agents: { helper: { steps: { work: { allow: Object.fromEntries(names.map((name) => [name, {}])) } } } },
    }),
  );
}

test.each(stdioClients)(
  "$name: roots reach the real filesystem server before its first call",
  async ({ host, stateless }) => {
    const [root, other] = [tempFolder(), tempFolder()];
    for (const folder of [root, other]) writeFileSync(join(folder, "note.txt"), "hello");
    const main = createRequire(import.meta.url).resolve(
      "@modelcontextprotocol/server-filesystem/dist/index.js",
    );
    const tools = { read_text_file: { effect: "read", paths: ["path"] } };
    const project = projectOf({ files: { command: "node", args: [main], asks: ["roots"], tools } });
    const roots = [pathToFileURL(root).href];
    const hosted = await host(project, "helper", { roots });
    const readIn = (folder) => hosted.call("files__read_text_file", { path: join(folder, "note.txt") });
    expect((await expectAllowed(readIn(root))).content[0].text).toBe("hello");
    expect((await readIn(other)).result.isError).toBe(true);

    roots[0] = pathToFileURL(other).href;
    if (!stateless) await hosted.client.sendRootsListChanged();
    await eventually(async () => (await readIn(other)).result.content[0].text).toBe("hello");
    expect((await readIn(root)).result.isError).toBe(true);
  },
);

test("names are safe and distinct, pages are joined, and `$workspace` is the client's folder", async () => {
  const names = ["undeclared", "same", "a b", "a/b", `${"long".repeat(20)}1`, `${"long".repeat(20)}2`];
  const script = { tools: Object.fromEntries(names.map((name) => [name, tool()])), pageSize: 1 };
  const declared = names.slice(1);
  const tools = Object.fromEntries(declared.map((name) => [name, { effect: "read" }]));
  const [one, two] = [new Fixture(script), new Fixture(script)];
  const server = ({ args }) => ({
    command: "node",
    args: JSON.parse(args),
    cwd: "$workspace",
    prefix: false,
    tools,
  });
  const cwd = tempFolder();
  const hosted = await hostV1(projectOf({ one: server(one), two: server(two) }), "helper", { cwd });
  for (const name of await hosted.tools()) {
    expect(name).toMatch(/^[\w-]{1,52}$/);
    await expectAllowed(hosted.call(name));
  }
  for (const fixture of [one, two]) {
    expect(
      fixture
        .calls()
        .map(({ name }) => name)
        .sort(),
    ).toEqual(declared.toSorted());
    expect(fixture.processes().at(-1).cwd).toBe(cwd);
  }
});

test("bad and oversized lines get errors, the session survives, and the output is only JSON-RPC", async () => {
  const limit = 200_000;
  const project = deskProject(READING, { more: `limits: { request_bytes: ${limit} }` });
  const raw = await new RawLines(project, "--agent", "helper").greet();
  const params = { name: "desk__read", arguments: { id: "PAD" } };
  const sized = (bytes, message) => {
    const line = JSON.stringify(message);
    return line.replace("PAD", "x".repeat(bytes - line.length + 3));
  };
  const call = { jsonrpc: "2.0", method: "tools/call" };
  for (const [id, message] of [
    ["first", { id: "first", ...call, params }],
    [77, { ...call, params, id: 77 }],
    [null, { ...call, params: { ...params, id: 78 } }],
  ]) {
    raw.write(sized(limit + 1, message));
    expect((await raw.next((reply) => reply.id === id)).error.message).toContain("limits.request_bytes");
  }
  raw.write("{ not JSON");
  await raw.next(({ error }) => error?.code === -32700);
  expect(desk.calls()).toEqual([]);
  raw.write(sized(limit, { id: "fits", ...call, params }));
  await expectAllowed(raw.next(({ id }) => id === "fits"));
  expect(await raw.end()).toBe(0);
  expect(parseJsonLines(raw.process.stdout).map(({ jsonrpc }) => jsonrpc)).toEqual(Array(6).fill("2.0"));
});

test("a wrong agent, user or input is named on standard error", async () => {
  const project = deskProject(`inputs: { issue: integer }\n${READING}`);
  for (const [cause, ...args] of [
    ['no agent "helpr"', "--agent", "helpr"],
    ['no user "bob"', "--agent", "helper", "--user", "bob"],
    ["of type integer", "--agent", "helper", "--input", "issue=1.5"],
  ]) {
    const stderr = expect.stringContaining(cause);
    expect(await project.cli("stdio", ...args)).toEqual({ status: 2, stdout: "", stderr });
  }
});

describe("--unattended", () => {
  const withoutState = { env: { REMIT_STATE: undefined } };
  async function pinned(agent, settings?) {
    const project = deskProject(agent, settings);
    await project.succeed("pin");
    Object.assign(project.env, withoutState.env);
    return project;
  }
  const failure = (cause) => ({ status: 2, stdout: "", stderr: expect.stringContaining(cause) });

  test("needs the lock file", async () => {
    expect(await deskProject(READING).cli("stdio", ...JOB)).toEqual(failure("remit pin"));
  });

  test("fails at load on a reachable approval, and on a step that asks", async () => {
    const project = await pinned(WORKFLOW.replace("finish: { allow: {", "finish: { allow: { desk.wipe: {},"));
    const ended = await project.cli("stdio", ...JOB);
    expect(ended).toEqual(failure("desk.wipe needs a person's approval"));
    expect(ended.stderr.match(/Entering change asks the user/g)).toHaveLength(1);
  });

  test("fails at load on a window, unless the state lasts", async () => {
    const project = await pinned("steps: { work: { allow: { desk.edit: {} } } }", { writes: "{ day: 5 }" });
    expect(await project.cli("stdio", ...JOB)).toEqual(failure("writes per day cannot be kept"));
    project.env.REMIT_STATE = project.state;
    await project.succeed("stdio", ...JOB);
  });

  test.skipIf(ON_POSTGRES)(
    "each job is a run of its own, and --journal is written while it works",
    async () => {
      const project = await pinned(READING.replace("{}", "{ calls: 1 }"));
      const records = () => parseJsonLines(project.read("job.jsonl")).filter(({ tool }) => tool);
      for (const jobs of [1, 2]) {
        const raw = await new RawLines(project, ...JOB, "--journal", "job.jsonl").greet();
        await expectAllowed(raw.call("desk__read"));
        await eventually(() => records().filter(({ kind }) => kind === "call")).toHaveLength(jobs);
        await expectRefused(raw.call("desk__read"), "budget_exceeded", desk);
        expect(await raw.end()).toBe(0);
        expect(records().filter(({ code }) => code === "budget_exceeded")).toHaveLength(jobs);
      }
    },
  );

  test("the journal keeps the records on both sides of a reset", async () => {
    const project = deskProject(READING);
    const raw = await new RawLines(project, "--agent", "helper", "--journal", "job.jsonl").greet();
    await expectAllowed(raw.call("desk__read"));
    await project.succeed("reset");
    await expectAllowed(raw.call("desk__read"));
    await raw.end();
    const summary = (records) =>
      records
        .filter(({ run }) => run)
        .map(({ run, kind }) => `${run} ${kind}`)
        .sort();
    expect(summary(parseJsonLines(project.read("job.jsonl")))).toEqual(summary(await project.audit()));
  });

  test("a journal that cannot be written is named", async () => {
    const project = await pinned(READING);
    expect(await project.cli("stdio", ...JOB, "--journal", "missing/job.jsonl")).toEqual(
      failure("--journal"),
    );
  });
});
