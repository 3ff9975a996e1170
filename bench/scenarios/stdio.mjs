import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AGENT, remitConfig } from "../contenders/remit-config.mjs";
import { stdioEcho } from "../contenders/upstreams.mjs";
import { defer } from "../harness/cleanup.mjs";
import { projectFile } from "../harness/processes.mjs";
import { report } from "../harness/report.mjs";
import { inTurns } from "../harness/rounds.mjs";
import { startStdio } from "../harness/stdio-child.mjs";
import { echoTools } from "../servers/echo.mjs";

const TOOLS = 50;
const RESULT_BYTES = 10 * 1024 * 1024;
const LINE = 'A line of a "large" file, which has to be escaped as JSON.\n';
const IMPORT_SDK = `await import("@modelcontextprotocol/server");
  await import("@modelcontextprotocol/server/stdio");
  console.log("{}");
  process.stdin.resume();`;

async function timeStart(args, env, ready) {
  const began = performance.now();
  const child = startStdio(args, env);
  await ready(child);
  const sample = { p50: (performance.now() - began) * 1000, cpuMicros: (await child.usage()).cpuMicros };
  await child.stop();
  return sample;
}

async function listTools(child) {
  await child.greet();
  const { tools } = await child.ask("tools/list");
  if (tools.length < TOOLS) throw new Error(`Only ${tools.length} tools were listed.`);
}

/** The CPU time is the child's own: the server's when direct, and otherwise what Remit adds to that. */
async function timeLargeResult(child, name) {
  const before = (await child.usage()).cpuMicros;
  const began = performance.now();
  const times = Math.ceil(RESULT_BYTES / LINE.length);
  const { content } = await child.ask("tools/call", { name, arguments: { account: "a", text: LINE, times } });
  const p50 = (performance.now() - began) * 1000;
  if (content[0].text.length < RESULT_BYTES) throw new Error(content[0].text);
  return { p50, cpuMicros: (await child.usage()).cpuMicros - before };
}

export async function run({ rounds }) {
  const folder = mkdtempSync(join(tmpdir(), "remit-bench-"));
  defer(() => rmSync(folder, { recursive: true, force: true }));
  const upstream = stdioEcho(TOOLS);
  const config = join(folder, "remit.yaml");
  writeFileSync(config, JSON.stringify(remitConfig(upstream, echoTools(TOOLS))));
  const env = { PATH: process.env.PATH, REMIT_STATE: join(folder, "state") };
  const remit = [projectFile("dist/bin/remit.js"), "--config", config];
  execFileSync(process.execPath, [...remit, "pin"], { env });
  const hosted = [...remit, "stdio", "--agent", AGENT, "--input", "account=a"];

  report({
    title: `remit stdio: from the start to the first tools/list, ${TOOLS} tools`,
    results: await inTurns(rounds, {
      "node and the SDK": () =>
        timeStart(["--input-type=module", "-e", IMPORT_SDK], env, ({ next }) => next()),
      remit: () => timeStart(hosted, env, listTools),
    }),
    figures: ["p50", "cpuMicros"],
    targets: [{ figure: "p50", of: "remit", to: "node and the SDK", atMost: 3 }],
  });

  const [direct, through] = [startStdio(upstream.args, env), startStdio(hosted, env)];
  await Promise.all([direct.greet(), through.greet()]);
  report({
    title: "remit stdio: a result of 10 MiB",
    results: await inTurns(rounds, {
      direct: () => timeLargeResult(direct, "echo_read"),
      remit: () => timeLargeResult(through, "echo__echo_read"),
    }),
    figures: ["p50", "cpuMicros"],
    targets: [{ figure: "p50", of: "remit", to: "direct", atMost: 2 }],
  });
}
