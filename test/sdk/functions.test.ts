import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { z } from "zod";
import { type Remit as Embedded, type FunctionContext, open, type Run } from "../../dist/sdk/index.js";
import { Project, Remit } from "../support/index.ts";

const yaml = `
version: 1
name: functions
servers:
  app:
    functions: true
    timeout: 1s
    env: { KEY: "\${APP_KEY}" }
    tools: { get: { effect: read }, act: { effect: write } }
roles: { staff: [app.*] }
users: { ann: { roles: [staff], tenant: acme } }
budgets: { desk: { writes: { run: 5 } } }
agents:
  clerk:
    budget: desk
    steps:
      work: { allow: { app.get: { args: { id: [A, odd] }, fields: [id, size] }, app.act: {} } }
`;
const env = { APP_KEY: "a-secret-of-the-app" };
const seen = [];
let act: (context: FunctionContext) => unknown;
const functions = {
  app: {
    get: {
      inputSchema: z.object({
        id: z.string().refine((id) => id !== "odd", "That id is odd."),
        size: z.int().default(3),
      }),
      run(args, { user, tenant }) {
        seen.push({ args, user, tenant });
        return { ...args, card: "4111" };
      },
    },
    act: { inputSchema: { type: "object" }, run: (_args, context) => act(context) },
    undeclared: { inputSchema: { type: "object" }, run: () => seen.push("undeclared") },
  },
};

const project = new Project(yaml, { env });
const openWith = (given, where = project) =>
  open(where.path("remit.yaml"), {
    agent: "clerk",
    state: where.state,
    variables: env,
    functions: given,
    log: () => {},
  });

let remit: Embedded;
let run: Run;
beforeAll(async () => {
  remit = await openWith(functions);
});
afterAll(() => remit.close());
beforeEach(async () => {
  seen.length = 0;
  run = await remit.start({ user: "ann" });
});

test("a function gets parsed arguments and its caller, and its result is filtered", async () => {
  const result = await run.call("app.get", { id: "A" });
  expect(seen).toEqual([{ args: { id: "A", size: 3 }, user: "ann", tenant: "acme" }]);
  expect(result.structuredContent).toEqual({ id: "A", size: 3 });
  expect(JSON.stringify(result)).not.toContain("4111");
});

test("what the rule, the schema or a refinement refuses never reaches it", async () => {
  await expect(run.call("app.get", { id: "B" })).rejects.toMatchObject({ code: "argument_not_allowed" });
  await expect(run.call("app.get", { id: "A", more: 1 })).rejects.toMatchObject({
    code: "invalid_arguments",
  });
  await expect(run.call("app.undeclared", {})).rejects.toMatchObject({ code: "tool_not_granted" });
  expect(await run.call("app.get", { id: "odd" })).toMatchObject({ isError: true });
  expect(seen).toEqual([]);
});

test("secrets are removed from results and errors", async () => {
  act = ({ env }) => ({ key: env.KEY });
  expect((await run.call("app.act", {})).structuredContent).toEqual({ key: "[redacted]" });
  act = ({ env }) => Promise.reject(new Error(`Bad key ${env.KEY}`));
  expect(await run.call("app.act", {})).toEqual({
    isError: true,
    content: [{ type: "text", text: "Bad key [redacted]" }],
  });
});

test("a write that times out, or returns what is not JSON, has an unknown outcome", async () => {
  act = ({ signal }) => new Promise(() => seen.push(signal));
  await expect(run.call("app.act", {})).rejects.toMatchObject({ code: "outcome_unknown" });
  expect(seen[0].aborted).toBe(true);
  act = () => new Set();
  await expect(run.call("app.act", {})).rejects.toMatchObject({ code: "outcome_unknown" });
});

test("open names what is wrong with the functions", async () => {
  await expect(openWith({ app: { get: functions.app.get } })).rejects.toThrow(
    "No function was given for app.act",
  );
  await expect(openWith({ ...functions, other: {} })).rejects.toThrow('given for "other"');
  const text = { inputSchema: z.string(), run() {} };
  await expect(openWith({ app: { ...functions.app, act: text } })).rejects.toThrow("not an object");
});

test("a changed function is withheld until it is pinned", async () => {
  const module = `const run = () => "ran";
    export const functions = { app: {
      get: { inputSchema: { type: "object", properties: { id: { type: "string" } } }, run },
      act: { description: "New.", inputSchema: { type: "object" }, run } } };`;
  const own = new Project(yaml, { env, files: { "tools.mjs": module } });
  await (await openWith(functions, own)).close();
  const changed = (await import(own.path("tools.mjs"))).functions;
  async function call() {
    const later = await openWith(changed, own);
    return (await later.start({ user: "ann" })).call("app.act", {}).finally(() => later.close());
  }
  await expect(call()).rejects.toMatchObject({ code: "tool_changed" });
  await own.succeed("pin", "--functions", "tools.mjs");
  expect((await call()).content[0].text).toBe("ran");
});

test("commands work without the functions, and keep their pins", async () => {
  const lock = project.read("remit.lock");
  await Promise.all(["doctor", "pin", "types", "budget"].map((command) => project.succeed(command)));
  expect(project.read("remit.lock")).toBe(lock);
  const server = await new Remit(project).start();
  const { refusal } = await server.call(await server.startRun("clerk", { user: "ann" }), "app__get", {
    id: "A",
  });
  expect(refusal.code).toBe("upstream_unavailable");
  expect(seen).toEqual([]);
});
