import { startRemit } from "../contenders/remit.mjs";
import { USER } from "../contenders/remit-config.mjs";
import { stdioEcho } from "../contenders/upstreams.mjs";
import { measure } from "../harness/load.mjs";
import { report, whole } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";
import { echoTools } from "../servers/echo.mjs";

const TOOLS = 100;
const POLICIES_PER_TOOL = 10;

const tools = echoTools(TOOLS).map(({ name }) => ({ name, effect: "read" }));

/** For each tool, one permit for the owner, and forbids that read the object and match none. */
function policies() {
  return tools.flatMap(({ name }) => {
    const head = `(principal, action == Action::"echo.${name}", resource)`;
    const forbid = (_, index) =>
      `forbid ${head} when { resource.state == "held-${index}" && context.environment == "production" };`;
    return [
      `permit ${head} when { resource.owner == principal.id };`,
      ...Array.from({ length: POLICIES_PER_TOOL - 1 }, forbid),
    ];
  });
}

/** The echo server answers a look-up with the text that it is given. */
function withPolicies(objectArgument) {
  const lookup = {
    tool: "echo.echo_read",
    args: { account: "$id", text: JSON.stringify({ owner: USER, state: "open" }) },
  };
  const declared = tools.map(({ name, effect }) => [
    name,
    { effect, objects: { [objectArgument]: "Account" } },
  ]);
  return {
    files: { "bench.cedar": policies().join("\n") },
    adjust: (config) => ({
      ...config,
      environment: "production",
      servers: { echo: { ...config.servers.echo, tools: Object.fromEntries(declared) } },
      objects: { Account: { lookup, attributes: { owner: "owner", state: "state" } } },
      policies: { tool: ["bench.cedar"] },
    }),
  };
}

async function caseOf(name, options, extras) {
  const server = await startRemit(stdioEcho(TOOLS), options, tools, extras);
  const startCpuMicros = (await server.usage()).cpuMicros;
  async function prepare() {
    const echo = await server.connect();
    let turn = 0;
    return () => echo(tools[turn++ % TOOLS].name);
  }
  const firstUse = await measure(server, await prepare(), { callers: 1, times: TOOLS });
  return { name, server, prepare, firstUse, startCpuMicros };
}

export async function run(options) {
  // Every call has the same `account`, and a `text` of its own.
  const cases = [
    await caseOf("none", options),
    await caseOf("repeated objects", options, withPolicies("account")),
    await caseOf("new objects", options, withPolicies("text")),
  ];
  report({
    title: `Policies: ${whole(TOOLS * POLICIES_PER_TOOL)} over ${TOOLS} tools`,
    results: await compare(cases, options),
    figures: ["perSecond", "cpuMicros", "rssMiB"],
    targets: [
      { figure: "perSecond", of: "repeated objects", to: "none", atLeast: 0.8 },
      { figure: "cpuMicros", of: "repeated objects", to: "none", atMost: 1.25 },
    ],
  });
  report({
    title: "The first call of each tool after a start, by one caller",
    results: Object.fromEntries(cases.map(({ name, firstUse }) => [name, firstUse])),
    figures: ["p50", "p99", "cpuMicros"],
    targets: [],
  });
  const starts = cases.map(({ name, startCpuMicros }) => `${name} ${whole(startCpuMicros / 1000)}`);
  console.log(`  CPU ms to start: ${starts.join(", ")}`);
}
