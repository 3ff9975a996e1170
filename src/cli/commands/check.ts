import { relative } from "node:path";
import { loadConfig } from "../../config/load.ts";
import { suggest } from "../../config/problems.ts";
import { prettyJson } from "../../model/json.ts";
import { failedAssertions, findingsOf } from "../../review/check/findings.ts";
import { asJson, asMermaid, asSarif, asText, levelOf } from "../../review/check/formats.ts";
import { worstCaseOf } from "../../review/check/worst-case.ts";
import { lockedPins, offlinePolicy } from "../../review/offline.ts";
import { type CommonOptions, EXIT, print, printLines, usageError } from "../output.ts";

interface CheckOptions extends CommonOptions {
  format: "text" | "json" | "sarif" | "mermaid";
  agent?: string;
  offline?: boolean;
  strict?: boolean;
}

export async function check(options: CheckOptions): Promise<void> {
  const config = loadConfig(options.config);
  const { agent: chosen } = options;
  const names = Object.keys(config.spec.agents);
  if (chosen !== undefined && !names.includes(chosen))
    throw usageError(`There is no agent "${chosen}".`, suggest(chosen, names));
  const live = options.offline
    ? undefined
    : await (await import("../../review/check/drift.ts")).compareWithServers(config);
  const policy = offlinePolicy(config, live?.pins ?? lockedPins(config));
  const agents = (chosen === undefined ? names : [chosen]).map((name) =>
    worstCaseOf(policy, policy.agent(name)),
  );
  const findings = [
    ...failedAssertions(policy, agents),
    ...agents.flatMap(findingsOf),
    ...(live?.findings ?? []),
  ];
  const report = { policy: policy.version, agents, findings };

  if (options.format === "sarif")
    await printLines(prettyJson(asSarif(report, relative(process.cwd(), config.folder))).split("\n"));
  else if (options.format === "mermaid") await printLines(asMermaid(report));
  else if (options.json || options.format === "json") await print({ json: true }, asJson(report));
  else await printLines(asText(report));
  const failing = options.strict ? ["error", "warning"] : ["error"];
  if (findings.some((finding) => failing.includes(levelOf(finding)))) process.exitCode = EXIT.finding;
}
