import { listen } from "../../api/server.ts";
import { openTransport } from "../../api/transport.ts";
import { loadConfig } from "../../config/load.ts";
import { suggest } from "../../config/problems.ts";
import { runDrill } from "../../review/drill/drill.ts";
import { asJunit, asText } from "../../review/drill/formats.ts";
import type { OpenDoor } from "../../review/drill/scratch.ts";
import { type CommonOptions, EXIT, print, printLines, usageError } from "../output.ts";

interface DrillOptions extends CommonOptions {
  format: "text" | "json" | "junit";
  cases?: string[];
  agent?: string;
}

const LOOPBACK = { host: "127.0.0.1", port: 0, allowedHosts: [] };

export const openDoor: OpenDoor = (node) => listen(node, openTransport(LOOPBACK), LOOPBACK);

export async function drill(options: DrillOptions): Promise<void> {
  const config = loadConfig(options.config);
  const { agent, cases: files } = options;
  const names = Object.keys(config.spec.agents);
  if (agent !== undefined && !names.includes(agent))
    throw usageError(`There is no agent "${agent}".`, suggest(agent, names));

  const report = await runDrill(config, openDoor, { agent, files });
  if (options.format === "junit") await printLines(asJunit(report));
  else await print({ json: options.json || options.format === "json" }, report, ...asText(report));
  if (!report.ok) process.exitCode = EXIT.finding;
}
