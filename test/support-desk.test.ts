import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import {
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { Cluster, freePort, POSTGRES_BIN, psql } from "./support/postgres.ts";

const EXAMPLE = "examples/support-desk";

/** Resolves once the program has printed its first line. */
async function start(args, env) {
  const child = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  const lines = [];
  const stop = async () => {
    child.kill();
    await closed;
  };
  onTestFinished(stop);
  const reader = createInterface(child.stdout).on("line", (line) => lines.push(line));
  await Promise.race([once(reader, "line"), closed]);
  return { lines, stop };
}

test.skipIf(!POSTGRES_BIN)(
  "in the support desk example, a customer's row cannot leave through fetch",
  async () => {
    const folder = realpathSync(mkdtempSync(join(tmpdir(), "remit-test-")));
    const cluster = await Cluster.create("fsync=off");
    onTestFinished(() => {
      cluster.remove();
      rmSync(folder, { recursive: true, force: true });
    });
    // A copy that differs only in its ports.
    const ports = { 7421: await freePort(), 7422: await freePort() };
    for (const name of readdirSync(EXAMPLE).filter((file) => file !== "remit.lock")) {
      const text = readFileSync(join(EXAMPLE, name), "utf8");
      writeFileSync(
        join(folder, name),
        text.replace(/742[12]/g, (port) => ports[port]),
      );
    }
    symlinkSync(resolve("node_modules"), join(folder, "node_modules"), "junction");
    const read = (name) => readFileSync(join(folder, name), "utf8");

    const env = {
      ...process.env,
      REMIT_STATE: join(folder, "state"),
      DATABASE_URL: cluster.url.replace("remit@", "desk_reader:only-for-this-example@"),
      BILLING_KEY: "any-made-up-key",
    };
    const remit = ["dist/bin/remit.js", "--config", join(folder, "remit.yaml")];
    const node = async (args, more = {}) =>
      (await promisify(execFile)(process.execPath, args, { env: { ...env, ...more } })).stdout.trim();

    psql(cluster.url, read("customers.sql"));
    psql(cluster.url, await node([...remit, "sql-setup", "db"]));
    const services = await start([join(folder, "services.mjs")], env);
    const server = await start([...remit, "serve", "--port", "0", "--json"], env);
    const output = await node([join(EXAMPLE, "agent.mjs")], {
      REMIT_URL: JSON.parse(server.lines[0]).url,
      REMIT_CREDENTIAL: await node([...remit, "token", "--agent", "support"]),
    });
    expect(read("README.md")).toContain(`\`\`\`\n${output.replace(/dec_[\w-]+/g, "dec_…")}\n\`\`\``);

    // Only a call that was forwarded has an outcome.
    const records = (await node([...remit, "audit", "--json", "--tool", "web.fetch"])).split("\n");
    const verdicts = records.map((line) => JSON.parse(line)).map(({ kind, code }) => code ?? kind);
    expect(verdicts).toEqual(["call", "outcome", "flow_denied"]);

    await services.stop();
    expect(services.lines).toEqual([
      "Ready.",
      "web saw GET /notice",
      "billing saw GET /v1/customers/c-101/invoices?status=open",
    ]);

    await node([...remit, "check"]);
    const leaky = read("remit.yaml").replace("fetch: { effect: read", "$&, accepts: [customer]");
    writeFileSync(join(folder, "remit.yaml"), leaky);
    await expect(node([...remit, "check"])).rejects.toMatchObject({ code: 1 });
  },
  120_000,
);
