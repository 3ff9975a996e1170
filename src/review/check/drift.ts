import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "../../config/load.ts";
import { type Pins, sameDefinition } from "../../config/lock.ts";
import { ownDefinitions } from "../../config/own-tools.ts";
import { ConfigError } from "../../config/problems.ts";
import type { ServerSpec } from "../../config/schema.ts";
import { declaredTools } from "../../config/tool-patterns.ts";
import { pinsFrom, readPins } from "../../deployment/pins.ts";
import { openSite } from "../../deployment/site.ts";
import { ABOUT_SERVER } from "../../model/protocol.ts";
import { listSome } from "../../model/text.ts";
import { type Definitions, UpstreamFailure } from "../../upstreams/upstream.ts";
import type { Finding } from "./findings.ts";

const PATIENCE_MS = 30_000;

/** Asks the live servers for their tools. Also returns the pins to judge by: the stored ones, or else what was seen. */
export async function compareWithServers(config: Config): Promise<{ findings: Finding[]; pins?: Pins }> {
  const skipped = (message: string, source = config.sourceOf(["servers"])): Finding => ({
    kind: "not_compared",
    message,
    source,
  });
  const site = await openSite({ config: config.main.path, log: () => {} }).catch((error: unknown) => {
    if (error instanceof ConfigError) return error;
    throw error;
  });
  if (site instanceof ConfigError)
    return { findings: [skipped(`The live servers were not asked. ${site.problems[0]?.cause}`)] };
  try {
    const stored = await readPins(config, site.state.store.settings);
    const survey = await Promise.race([
      site.upstreams.survey(),
      sleep(PATIENCE_MS, undefined, { ref: false }),
    ]);
    if (!survey) return { findings: [skipped("Not all servers answered in time.")], pins: stored };
    const findings = [...survey].flatMap(([server, found]) =>
      found instanceof UpstreamFailure
        ? skipped(found.describe(server), config.sourceOf(["servers", server]))
        : [],
    );
    // A tool that its server lacks is a finding here, not a reason to stop.
    const declared = new Map([...declaredTools(config.spec)].map((id) => [id, {}]));
    const live = pinsFrom(config, survey, stored, declared);
    for (const [server, offered] of survey) {
      if (!(offered instanceof UpstreamFailure))
        findings.push(...driftOf(config, server, offered, stored, live));
    }
    return { findings, pins: stored ?? live };
  } finally {
    await site.close();
  }
}

function driftOf(
  config: Config,
  server: string,
  offered: Definitions,
  stored: Pins | undefined,
  live: Pins,
): Finding[] {
  const spec = config.spec.servers[server] as ServerSpec;
  if (ownDefinitions(spec)) return [];
  const { tools } = spec;
  const faultOf = (name: string): string | undefined => {
    const id = `${server}.${name}`;
    if (name !== ABOUT_SERVER && !offered.has(name)) return "is not offered by its server";
    if (!stored || sameDefinition(stored.get(id), live.get(id))) return undefined;
    return stored.has(id) ? "differs from its pin" : "is not pinned";
  };
  const findings = [ABOUT_SERVER, ...Object.keys(tools)].flatMap((name): Finding[] => {
    const fault = faultOf(name);
    if (!fault) return [];
    const subject = name === ABOUT_SERVER ? `What ${server} says about itself` : `${server}.${name}`;
    const source = config.sourceOf(["servers", server, "tools", name]);
    return [{ kind: "drift", message: `${subject} ${fault}. Review it with \`remit pin\`.`, source }];
  });
  const undeclared = [...offered.keys()].filter(
    (name) => name !== ABOUT_SERVER && !Object.hasOwn(tools, name),
  );
  if (undeclared.length > 0) {
    const message = `${server} also offers ${listSome(undeclared)}, which no agent can call.`;
    findings.push({ kind: "undeclared", message, source: config.sourceOf(["servers", server]) });
  }
  return findings;
}
