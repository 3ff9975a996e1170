import { loadConfig } from "../../config/load.ts";
import { suggest } from "../../config/problems.ts";
import { writeTextFile } from "../../config/text-file.ts";
import { plural } from "../../model/text.ts";
import { lockedPins, offlinePolicy } from "../../review/offline.ts";
import { History } from "../../review/replay/history.ts";
import type { Settings } from "../../review/tighten/cuts.ts";
import { describeTightening, patchOf } from "../../review/tighten/describe.ts";
import { proposeTightening } from "../../review/tighten/tighten.ts";
import { type CommonOptions, EXIT, print, printLines, usageError } from "../output.ts";
import { progressBar } from "../progress.ts";
import { withState } from "../with-state.ts";

export async function tighten(
  options: CommonOptions & Settings & { since?: number; write?: boolean },
): Promise<void> {
  const config = loadConfig(options.config);
  const policy = offlinePolicy(config, lockedPins(config));
  if (options.agent !== undefined && !policy.agents.has(options.agent))
    throw usageError(`There is no agent "${options.agent}".`, suggest(options.agent, policy.agents.keys()));
  const tightening = await withState({ ...options, mustExist: true }, async ({ store }) => {
    const reading = {
      folder: config.folder,
      sinceMs: options.since,
      progress: progressBar("Reading the journal"),
    };
    return proposeTightening(await History.open(store, reading), policy, options);
  });

  const { files, ...report } = tightening;
  const patch = patchOf(files, process.cwd());
  const written = Boolean(options.write) && files.length > 0;
  if (written) {
    if (loadConfig(options.config).files.some(({ text }, index) => text !== config.files[index]?.text))
      throw usageError("The configuration changed while the journal was read.", "Run the command again.");
    for (const { path, after } of files) writeTextFile(path, after);
  }
  if (report.replay?.refused) process.exitCode = EXIT.finding;
  if (options.json) return print(options, { ...report, patch, written });

  // The patch is alone on standard output, and reaches a pipe byte for byte.
  if (process.stdout.isTTY) await printLines(patch ? patch.split(/\r?\n/) : []);
  else process.stdout.write(patch);
  const ending = written
    ? `Changed ${plural(files.length, "file")}.`
    : "No file was changed: add --write, or use `git apply`.";
  await printLines([...describeTightening(tightening), ...(patch ? [ending] : [])], process.stderr);
}
