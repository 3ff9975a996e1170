import { existsSync } from "node:fs";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { beforeAll, expect, test } from "vitest";
import { Fixture, Project, tool } from "../support/index.ts";
import { launch } from "./processes.ts";
import { allowing, listenOnLoopback, sdkServer } from "./remote.ts";

const CANARY = "canary-0f3a9c51d7";
const healthy = new Fixture({ tools: { work: tool({ "path?": "string" }) } });
const changing = new Fixture({ tools: { work: tool() } });
const unsound = new Fixture({ tools: { work: tool({ id: { $ref: "#/$defs/nowhere" } }) } });
const script = (code) => ({ command: "node", args: ["-e", code, "${CANARY}"], env: { KEY: "${CANARY}" } });
let report: Awaited<ReturnType<Project["cli"]>>;
let text: typeof report;

beforeAll(async () => {
  const locked = await listenOnLoopback((_request, response) => response.writeHead(401).end());
  const dropping = await listenOnLoopback((_request, response) => response.destroy());
  let instructions = "Be brief.";
  const talking = await listenOnLoopback(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await sdkServer(() => "", { instructions }).connect(transport);
    await transport.handleRequest(request, response);
  });
  const pinned = { talking: { url: talking.origin }, healthy: launch(healthy), changing: launch(changing) };
  const project = new Project(allowing(pinned), { env: { CANARY } });
  await project.succeed("pin");
  instructions = "Be bold.";
  changing.rewrite({ tools: { work: tool({ more: "string" }) } });
  project.write(
    "remit.yaml",
    allowing({
      ...pinned,
      unset: { ...launch(healthy), env: { KEY: "${NOT_SET_ANYWHERE}" } },
      missing: { command: "no-such-program" },
      homeless: { command: "node", cwd: "nowhere" },
      misplaced: { command: "node", cwd: "remit.yaml" },
      crashing: script("throw new Error('bad key ' + process.env.KEY + process.argv[1])"),
      hanging: script("console.error('waiting for you'); setInterval(() => {}, 1000)"),
      locked: { url: locked.origin },
      refused: { url: locked.origin, headers: { Authorization: "Bearer ${CANARY}" } },
      dropping: { url: dropping.origin },
      unsound: launch(unsound),
      lacking: { ...launch(healthy), tools: { wrok: { effect: "read" } } },
    }),
  );
  [report, text] = await Promise.all(
    [["--json"], []].map((flags) => project.cli("doctor", "--timeout", "6s", ...flags)),
  );
});

const findingsOf = (name) => JSON.parse(report.stdout).servers.find(({ server }) => server === name).findings;

test.each([
  ["unset", "configuration", "NOT_SET_ANYWHERE is not set"],
  ["missing", "cannot_start", `no command "no-such-program" on the PATH ${process.env.PATH}`],
  ["homeless", "cannot_start", "nowhere does not exist"],
  ["misplaced", "cannot_start", "cannot be started"],
  ["crashing", "crashed", "Error: bad key [redacted][redacted]"],
  ["hanging", "no_answer", "waiting for you"],
  ["locked", "login_needed", "`remit login locked`"],
  ["refused", "credential_refused", "401"],
  ["dropping", "unreachable", "dropped the connection"],
  ["changing", "drift", "differs from its pin"],
  ["talking", "drift", "instructions or capabilities"],
  ["unsound", "bad_schema", "does not compile"],
  ["lacking", "tool_missing", 'no tool "wrok"'],
])("%s is reported as %s", (server, code, cause) => {
  expect(findingsOf(server)).toContainEqual(
    expect.objectContaining({
      code,
      cause: expect.stringContaining(cause),
      fix: expect.any(String),
      file: "remit.yaml",
    }),
  );
  expect(text.stdout).toContain(cause);
});

test("the healthy server is reported beside the others, and the exit status is 1", () => {
  expect(findingsOf("healthy")).toEqual([]);
  expect(text.stdout).toContain("healthy: ok, offers 1 tool");
  expect([report.status, text.status]).toEqual([1, 1]);
});

test("headers are shown by name only", () => {
  expect(text.stdout).toContain("(headers: Authorization)");
  expect(JSON.stringify([report, text])).not.toContain(CANARY);
});

test("a sound project passes, with no tool called and nothing pinned", async () => {
  const project = new Project(allowing({ healthy: launch(healthy) }));
  expect(JSON.parse(await project.succeed("doctor", "--json")).ok).toBe(true);
  expect(existsSync(project.path("remit.lock"))).toBe(false);
  expect(healthy.calls()).toEqual([]);
});

test.each([
  ["rule", { tools: { work: { effect: "read", paths: ["pth"] } } }],
  ["missing_folder", { base: "gone", tools: { work: { effect: "read", paths: ["path"] } } }],
])("a wrong path setting is reported as %s", async (code, spec) => {
  const { status, stdout } = await new Project(allowing({ files: { ...launch(healthy), ...spec } })).cli(
    "doctor",
    "--json",
  );
  expect({ status, ...JSON.parse(stdout) }).toMatchObject({ status: 1, findings: [{ code }] });
});
