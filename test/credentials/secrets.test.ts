import { linkSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { resolveLaunches } from "../../src/config/launch.ts";
import { loadConfig } from "../../src/config/load.ts";
import { withSecrets } from "../../src/config/secret-sources.ts";
import { Redactor } from "../../src/model/secrets.ts";
import { allowing } from "../e2e/remote.ts";
import {
  eventually,
  expectAllowed,
  expectRefused,
  Fixture,
  type Grant,
  Project,
  type Remit,
  serve,
  tool,
} from "../support/index.ts";
import { expectNowhere } from "./canaries.ts";

const yamlOf = (servers, secrets = {}) => JSON.stringify({ ...JSON.parse(allowing(servers)), secrets });
const node = (script: string, more = {}) => ({ command: process.execPath, args: ["-e", script], ...more });

describe("at load", () => {
  function load(server: object, secrets = {}) {
    const files = { "empty.txt": "\n", "nul.txt": "canary\0" };
    const config = loadConfig(new Project(yamlOf({ shop: server }, secrets), { files }).path("remit.yaml"));
    const redactor = new Redactor();
    return resolveLaunches(
      config,
      withSecrets(config, { KEY: "outer", OTHER: "other" }, redactor),
      redactor,
    ).get("shop");
  }
  const command = { command: "node", env: { KEY: "${KEY}" } };
  const url = "https://shop.example.com/mcp";
  const client = { token_url: "https://id.example.com/token", client_id: "remit", client_secret: "${KEY}" };

  test("a declared secret comes first, no shell reads its arguments, and an unused one is not run", () => {
    expect(load(command, { KEY: { env: "OTHER" }, UNUSED: node("process.exit(1)") }).target.env).toEqual({
      KEY: "other",
    });
    const KEY = { command: process.execPath, args: ["-p", "process.argv[1]", "$HOME; *"] };
    expect(load(command, { KEY }).target.env).toEqual({ KEY: "$HOME; *" });
  });

  test.each([
    [{ env: "UNSET" }, "needs the variable UNSET"],
    [{ file: "missing.txt" }, "needs the file"],
    [{ file: "empty.txt" }, "is empty"],
    [{ file: "nul.txt" }, "NUL"],
    [{ file: "a", env: "B" }, "exactly one"],
    [{ command: "no such program" }, "there is no shell"],
    [node("console.log('canary'); console.error('canary'); process.exit(3)"), "ended with status 3"],
    [node("console.log('canary'); setInterval(() => {}, 100)", { timeout: "1s" }), "did not come within"],
    [node("console.log('canary'.repeat(20000))"), "longer than 65536 bytes"],
  ])("the source %j is an error that shows no value", (KEY, cause) => {
    expect(() => load(command, { KEY })).toThrow(cause);
    expect(() => load(command, { KEY })).toThrow(/^(?![\s\S]*canary)remit\.yaml:\d+/);
  });

  test.each([
    [{ url, isolation: "shared", oauth: { per: "user" } }, "would carry other users' calls"],
    [{ url, isolation: "shared", writes: { oauth: { per: "user" } } }, "would carry other users' calls"],
    [{ url, isolation: "user", token_exchange: client }, "would carry other runs' calls"],
    [{ url, token_exchange: client }, "identity.users"],
    [{ url, headers: { authorization: "x" }, client_credentials: client }, "would replace the Authorization"],
    [{ url, client_credentials: { ...client, token_url: "http://id.example.com" } }, "Use https"],
    [{ url, reads: { env: { A: "b" } } }, "no effect"],
    [{ ...command, client_credentials: client }, "no effect"],
  ])("the server %j is an error", (server, cause) => expect(() => load(server)).toThrow(cause));

  test("a side's credential replaces the server's, and other headers stay", () => {
    const headers = { Authorization: "Bearer ${KEY}", "X-Team": "a" };
    const { target, writes } = load({ url, headers, writes: { oauth: true } });
    expect(target.headers).toEqual({ Authorization: "Bearer outer", "X-Team": "a" });
    expect(writes.launch.target.headers).toEqual({ "X-Team": "a" });
    expect(writes.launch.target.oauth).toMatchObject({ required: true, side: "writes" });
  });
});

describe("when serving", () => {
  const leak = tool({ "path?": "string" }, { leak: true });
  const shop = new Fixture({ tools: { look: leak, work: leak, wipe: tool() } });
  const other = new Fixture({ tools: { work: leak } });
  let remit: Remit;
  let grant: Grant;

  const keyOf = ({ pid }) => shop.processes().find((process) => process.pid === pid).env.KEY;
  const calls = () => shop.messages().filter(({ method }) => method === "tools/call");
  async function keyUsedBy(name: string) {
    const result = await expectAllowed(remit.call(grant, name));
    expect(result.structuredContent.env.KEY).toBe("[redacted]");
    return keyOf(calls().at(-1));
  }

  beforeAll(async () => {
    const servers = {
      shop: {
        command: "node",
        args: JSON.parse(shop.args),
        reads: { env: { KEY: "${READER}" } },
        writes: { env: { KEY: "${WRITER}" } },
        tools: {
          look: { effect: "read", paths: ["path"] },
          work: { effect: "write", paths: ["path"] },
          wipe: { effect: "irreversible", preview: { tool: "look", fields: ["env"] } },
        },
      },
      other: { command: "node", args: JSON.parse(other.args) },
    };
    const secrets = { READER: { file: "reader.txt" }, WRITER: { command: "node", args: ["print.mjs"] } };
    const files = { "reader.txt": "canary-reader-1\r\n", "print.mjs": "console.log('canary-writer')" };
    remit = await serve(yamlOf(servers, secrets), { files });
    grant = await remit.startRun("worker", { user: "u0" });
  });

  test("reads and writes go to processes that each have their own secret alone", async () => {
    expect(await keyUsedBy("shop__look")).toBe("canary-reader-1");
    expect(await keyUsedBy("shop__work")).toBe("canary-writer");
    for (const { env } of shop.processes()) expect(JSON.stringify(env).match(/canary/g)).toHaveLength(1);
    await expectAllowed(remit.call(grant, "other__work"));
    expect(other.log()).not.toContain("canary");
  });

  test("a preview uses the secret for reads", async () => {
    expect((await remit.call(grant, "shop__wipe")).refusal.code).toBe("approval_required");
    expect(calls().map(keyOf)).toEqual(["canary-reader-1"]);
  });

  test("no path argument reads a secret's file or changes its program", async () => {
    linkSync(remit.project.path("reader.txt"), remit.project.path("twin.txt"));
    for (const [name, path] of [
      ["shop__look", "reader.txt"],
      ["shop__look", "twin.txt"],
      ["shop__work", "print.mjs"],
    ])
      await expectRefused(remit.call(grant, name, { path }), "argument_not_allowed", shop);
    await expectAllowed(remit.call(grant, "shop__work", { path: "notes.txt" }));
  });

  test("a rotated file is taken up, and a broken one leaves the old value in use", async () => {
    remit.project.write("reader.txt", "canary-reader-2\n");
    await eventually(() => keyUsedBy("shop__look")).toBe("canary-reader-2");
    remit.project.write("reader.txt", "");
    await eventually(() => remit.process.stderr).toContain("the old values stay in use");
    expect(await keyUsedBy("shop__look")).toBe("canary-reader-2");
    expect(shop.processes().filter(({ env }) => env.KEY === "canary-writer")).toHaveLength(1);
    await expectNowhere(remit, ["canary"]);
  });
});
