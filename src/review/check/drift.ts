import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "../../config/load.ts";
import { aboutId, type Pins, sameDefinition } from "../../config/lock.ts";
import { ConfigError } from "../../config/problems.ts";
import { pinsFrom, readPins } from "../../deployment/pins.ts";
import { openSite } from "../../deployment/site.ts";
import { serverOf } from "../../model/grant.ts";
import { UpstreamFailure } from "../../upstreams/upstream.ts";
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
    const live = pinsFrom(config, survey, stored, stored);
    for (const id of stored ? new Set([...stored.keys(), ...live.keys()]) : []) {
      const server = serverOf(id);
      const name = id.slice(server.length + 1);
      const isDeclared =
        id === aboutId(server) || Object.hasOwn(config.spec.servers[server]?.tools ?? {}, name);
      if (!isDeclared || !config.spec.servers[server] || sameDefinition(stored?.get(id), live.get(id)))
        continue;
      const what = !live.has(id)
        ? "is no longer offered"
        : stored?.has(id)
          ? "differs from its pin"
          : "is not pinned";
      const subject = name ? id : `What ${server} says about itself`;
      findings.push({
        kind: "drift",
        message: `${subject} ${what}. Review it with \`remit pin\`.`,
        source: config.sourceOf(["servers", server, "tools", name]),
      });
    }
    return { findings, pins: stored ?? live };
  } finally {
    await site.close();
  }
}
