// The package as a program that depends on it sees it.
import { spawnSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, test } from "vitest";
import { Fixture, Project, type Remit, serve, tool } from "../support/index.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));

const shop = new Fixture({
  tools: {
    "get-order": tool({ id: "string", "detail?": { enum: ["full", "brief"] } }),
    refund: tool({ amount: "number" }),
    tree: {
      inputSchema: {
        type: "object",
        description: "*/ injected /*",
        properties: { top: { $ref: "#/definitions/node" }, odd: { tsType: "injected" } },
        definitions: {
          node: {
            type: "object",
            properties: { size: { type: "integer" }, below: { $ref: "#/definitions/node" } },
          },
        },
      },
    },
  },
});

const yaml = `
version: 1
name: typed
servers:
  shop:
    command: node
    args: ${shop.args}
    tools: { get-order: { effect: read }, tree: { effect: read }, refund: { effect: read } }
roles: { staff: [shop.*] }
users: { ann: { roles: [staff] } }
agents:
  clerk:
    inputs: { order: string, lines: [integer] }
    start: look
    steps:
      look: { allow: { shop.get-order: {}, shop.tree: {} }, next: [settle] }
      settle: { allow: { shop.refund: {} } }
`;

const PROGRAM = `
import { connect, defineTool, open } from "agent-remit";
import { z } from "zod";
import type { Agents } from "./agents.js";

const add = defineTool({ inputSchema: z.object({ n: z.number() }), run: ({ n }) => n.toFixed() });
await using remit = await open<Agents["clerk"]>("remit.yaml", { agent: "clerk", functions: { app: { add } } });
await using run = await remit.start({ user: "ann", inputs: { order: "A", lines: [1] } });
await run.call("shop.get-order", { id: "A", detail: "full" });
await run.call("shop.tree", { top: { below: { size: 1 } } });
await run.tools({ onRequest: ({ step }) => step === "settle" });
await run.delegate({ objective: "Look", ttl: "1m", allow: { "shop.tree": { calls: 1 } }, budget: { writes: { run: 1 } } });
const settle = await run.enter("settle");
await settle.call("shop__refund", { amount: 10n });
const untyped = await (await connect("", { credential: "" })).start({ user: "ann", inputs: { any: 1 } });
await (await untyped.enter("any")).call("any.tool", { any: 1 });
`;

const MISTAKES = [
  `await open<Agents["clerk"]>("remit.yaml", { agent: "other" });`,
  `await remit.start({ user: "ann", inputs: { order: 1 } });`,
  `await remit.start({ user: "ann", inputs: { other: "A" } });`,
  `await run.enter("other");`,
  `await settle.enter("look");`,
  `await run.call("shop.other", {});`,
  `await settle.call("shop.get-order", { id: "A" });`,
  `await run.call("shop.get-order", {});`,
  `await run.call("shop.get-order", { id: "A", detail: "some" });`,
  `await run.call("shop.get-order", { id: "A", other: 1 });`,
  `await run.call("shop.tree", { top: { below: { size: "1" } } });`,
  `defineTool({ inputSchema: z.object({ n: z.number() }), run: ({ n }) => n.trim() });`,
];

let server: Remit;
let project: Project;
beforeAll(async () => {
  server = await serve(yaml, { files: { "package.json": '{ "type": "module" }' } });
  project = server.project;
  mkdirSync(project.path("node_modules"));
  symlinkSync(root, project.path("node_modules/agent-remit"));
  for (const name of ["zod", "@types"])
    symlinkSync(join(root, "node_modules", name), project.path(`node_modules/${name}`));
});

const node = (...args: string[]) =>
  spawnSync(process.execPath, args, { cwd: project.folder, encoding: "utf8" });

test("with generated types, tsc accepts a right program and finds each mistake", async () => {
  await project.succeed("types", "--out", "agents.ts");
  expect(project.read("agents.ts")).not.toContain("injected");
  project.write("main.ts", PROGRAM + MISTAKES.map((line) => `// @ts-expect-error\n${line}\n`).join(""));
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: "nodenext",
    target: "esnext",
    types: ["node"],
    skipLibCheck: true,
  };
  project.write("tsconfig.json", JSON.stringify({ compilerOptions }));
  const { status, stdout, stderr } = node(join(root, "node_modules/typescript/bin/tsc"));
  expect({ status, output: stdout + stderr }).toEqual({ status: 0, output: "" });
});

test("--check finds a stale file and leaves it, and a missing lock is named", async () => {
  project.write("stale.ts", "");
  expect((await project.cli("types", "--out", "stale.ts", "--check")).status).toBe(1);
  expect(project.read("stale.ts")).toBe("");
  expect(await new Project(yaml).cli("types")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("remit pin"),
  });
});

test("connect loads no store, YAML parser or validator", async () => {
  project.write(
    "hooks.mjs",
    `export function resolve(name, context, next) {
      if (/^(better-sqlite3|yaml|ajv|zod|jose)/.test(name)) throw new Error("loaded " + name);
      return next(name, context);
    }`,
  );
  project.write(
    "client.mjs",
    `import { register } from "node:module";
    register("./hooks.mjs", import.meta.url);
    const { connect, open } = await import("agent-remit");
    const remit = await connect(process.argv[2], { credential: process.argv[3] });
    const run = await remit.start({ user: "ann" });
    console.log((await run.call("shop.get-order", { id: "A" })).structuredContent.id);
    await open("remit.yaml", { agent: "clerk" }).catch(({ message }) => console.log(message));`,
  );
  const { stdout, stderr } = node("client.mjs", server.url, await server.credential("clerk"));
  // That `open` trips the hook shows that the hook works.
  expect(stdout, stderr).toMatch(/^A\nloaded /);
});
