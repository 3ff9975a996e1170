import type { Policy } from "../../policy/policy.ts";
import { compare } from "../../review/diff/compare.ts";
import { describeChanges } from "../../review/diff/markdown.ts";
import { policiesOf, versionAt } from "../../review/offline.ts";
import { type CommonOptions, EXIT, print, printLines } from "../output.ts";

export async function diff(
  options: CommonOptions,
  old: string,
  current: string = options.config,
): Promise<void> {
  const versions = [old, current].map((given) => versionAt(given, options.config));
  const [before, after] = policiesOf(versions, options.config) as [Policy, Policy];
  const changes = compare(before, after);
  const widens = changes.some(({ direction }) => direction === "widens");
  await (options.json ? print(options, { widens, changes }) : printLines(describeChanges(changes)));
  if (widens) process.exitCode = EXIT.finding;
}
