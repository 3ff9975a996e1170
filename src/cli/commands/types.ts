import { basename } from "node:path";
import { loadConfig } from "../../config/load.ts";
import { parseLock } from "../../config/lock.ts";
import { readTextFile, writeTextFile } from "../../config/text-file.ts";
import { Catalog } from "../../policy/catalog.ts";
import { compileAgent } from "../../policy/workflow.ts";
import { generateTypes } from "../../sdk/generate-types.ts";
import { type CommonOptions, EXIT, print, usageError } from "../output.ts";

/** Reads only the configuration and the lock file: it needs no secret, state or server. */
export async function types(options: CommonOptions & { out?: string; check?: boolean }): Promise<void> {
  const { out, check } = options;
  if (check && !out) throw usageError("--check needs a file to compare with.", "Name it with --out.");
  const config = loadConfig(options.config);
  const lockName = basename(config.lockPath);
  const lock = readTextFile(config.lockPath, lockName);
  if (lock === undefined)
    throw usageError(`There is no ${lockName} to take the tools' arguments from.`, "Run `remit pin`.");
  const catalog = new Catalog(config, new Map(), parseLock(lock, lockName));
  const agents = Object.entries(config.spec.agents).map(([name, spec]) =>
    compileAgent(name, spec, config, catalog),
  );
  const text = await generateTypes(agents);
  if (!out) return print(options, { types: text }, ...text.trimEnd().split("\n"));

  const changed = readTextFile(out) !== text;
  if (changed && check) process.exitCode = EXIT.finding;
  else if (changed) writeTextFile(out, text);
  await print(
    options,
    { file: out, changed },
    `${out} ${!changed ? "is up to date" : check ? "is out of date" : "was written"}.`,
  );
}
