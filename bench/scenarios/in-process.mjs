import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "yaml";
import { open } from "../../dist/sdk/index.js";
import { startContenders } from "../contenders/index.mjs";
import { AGENT, remitConfig, USER } from "../contenders/remit-config.mjs";
import { stdioEcho } from "../contenders/upstreams.mjs";
import { defer } from "../harness/cleanup.mjs";
import { thisProcess } from "../harness/processes.mjs";
import { report } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";
import { ACCOUNT, textOfCall } from "../harness/session.mjs";
import { echoTools, inputSchema } from "../servers/echo.mjs";

const PLENTY = 1_000_000;

async function openRemit(upstream) {
  const folder = await mkdtemp(join(tmpdir(), "remit-bench-"));
  defer(() => rm(folder, { recursive: true, force: true }));
  const config = remitConfig(upstream, echoTools());
  for (const step of Object.values(config.agents[AGENT].steps)) step.delegate = true;
  const file = join(folder, "remit.yaml");
  await writeFile(file, stringify(config));
  const echo = { inputSchema, run: ({ text }) => text };
  const functions = upstream.functions && { echo: { echo_read: echo, echo_write: echo } };
  const remit = await open(file, { agent: AGENT, state: join(folder, "state"), functions });
  defer(() => remit.close());
  return remit;
}

/** Calls `tool` from the end of a chain of `depth` sub-agents. With `budget`, each link has a meter of its own. */
function caseOf(name, remit, tool, { depth = 0, budget } = {}) {
  async function prepare() {
    let holder = await remit.start({ user: USER, inputs: { account: ACCOUNT } });
    const allow = { [tool]: { args: { account: ACCOUNT } } };
    for (let link = 0; link < depth; link++)
      holder = await holder.delegate({ objective: "Echo", allow, budget, delegate: true });
    let calls = 0;
    return async () => {
      const text = textOfCall(++calls);
      const { content } = await holder.call(tool, { account: ACCOUNT, text });
      if (content[0]?.text !== text) throw new Error(`${tool} answered ${JSON.stringify(content)}`);
    };
  }
  return { name, server: thisProcess, prepare };
}

export async function run(options) {
  const functions = await openRemit({ functions: true });
  const stdio = await openRemit(stdioEcho());
  const budget = { writes: { run: PLENTY } };
  const cases = [
    caseOf("function read", functions, "echo.echo_read"),
    caseOf("function write", functions, "echo.echo_write"),
    caseOf("stdio read", stdio, "echo.echo_read"),
    ...[1, 8].flatMap((depth) => [
      caseOf(`depth ${depth} read`, functions, "echo.echo_read", { depth }),
      caseOf(`depth ${depth} write`, functions, "echo.echo_write", { depth, budget }),
    ]),
    ...(await startContenders(stdioEcho(), options, ["mcp-proxy"])),
  ];
  report({
    title: `In process: ${options.callers} callers through \`open\`, journal on; a write's every link has a budget`,
    results: await compare(cases, options),
    figures: ["perSecond", "cpuMicros"],
    targets: [
      { figure: "perSecond", of: "function read", to: "mcp-proxy", atLeast: 6 },
      { figure: "perSecond", of: "function write", to: "mcp-proxy", atLeast: 6 },
      { figure: "perSecond", of: "stdio read", to: "mcp-proxy", atLeast: 6 },
      { figure: "perSecond", of: "depth 8 read", to: "depth 1 read", atLeast: 0.5 },
      { figure: "perSecond", of: "depth 8 write", to: "depth 1 write", atLeast: 0.5 },
    ],
  });
}
