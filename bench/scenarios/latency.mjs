import { startContenders } from "../contenders/index.mjs";
import { stdioEcho } from "../contenders/upstreams.mjs";
import { report } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";

export async function run(options) {
  const cases = await startContenders(stdioEcho(), options);
  report({
    title: "Latency: one caller, a stdio server behind",
    results: await compare(cases, { ...options, callers: 1 }),
    figures: ["p50", "p99"],
    targets: [
      { figure: "p50", of: "remit read", to: "mcp-proxy", atMost: 1 },
      { figure: "p99", of: "remit read", to: "mcp-proxy", atMost: 0.5 },
    ],
  });
}
