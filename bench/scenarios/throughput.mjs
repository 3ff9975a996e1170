import { startContenders } from "../contenders/index.mjs";
import { stdioEcho } from "../contenders/upstreams.mjs";
import { report } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";

export async function run(options) {
  const cases = await startContenders(stdioEcho(), options);
  report({
    title: `Throughput: ${options.callers} callers, a stdio server behind`,
    results: await compare(cases, options),
    figures: ["perSecond", "cpuMicros", "rssMiB"],
    targets: [
      { figure: "perSecond", of: "remit read", to: "mcp-proxy", atLeast: 4 },
      { figure: "perSecond", of: "remit write", to: "mcp-proxy", atLeast: 4 },
      { figure: "perSecond", of: "remit read", to: "sdk-relay", atLeast: 2 },
      { figure: "perSecond", of: "remit write", to: "sdk-relay", atLeast: 2 },
      { figure: "rssMiB", of: "remit write", to: "mcp-proxy", atMost: 1 },
    ],
  });
}
