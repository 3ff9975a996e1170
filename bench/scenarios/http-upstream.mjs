import { startContenders } from "../contenders/index.mjs";
import { httpEcho } from "../contenders/upstreams.mjs";
import { report } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";

export async function run(options) {
  const cases = await startContenders(await httpEcho(), options, ["remit", "sdk-relay"]);
  report({
    title: `HTTP upstream: ${options.callers} callers, a Streamable HTTP server behind`,
    results: await compare(cases, options),
    figures: ["perSecond", "cpuMicros", "rssMiB"],
    targets: [
      { figure: "perSecond", of: "remit read", to: "sdk-relay", atLeast: 5 },
      { figure: "perSecond", of: "remit write", to: "sdk-relay", atLeast: 5 },
    ],
  });
}
