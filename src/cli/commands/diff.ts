import { existsSync } from "node:fs";
import { stateFolderOf } from "../../config/state.ts";
import { databaseUrl, State } from "../../deployment/state.ts";
import type { Policy } from "../../policy/policy.ts";
import { compare } from "../../review/diff/compare.ts";
import { describeChanges } from "../../review/diff/markdown.ts";
import { policiesOf, versionAt } from "../../review/offline.ts";
import { describeReplay } from "../../review/replay/describe.ts";
import { History } from "../../review/replay/history.ts";
import { type Replay, replay } from "../../review/replay/replay.ts";
import { storePath } from "../../store/sqlite/open.ts";
import { type CommonOptions, EXIT, print, printLines } from "../output.ts";
import { progressBar } from "../progress.ts";

interface DiffOptions extends CommonOptions {
  journal: boolean;
  since?: number;
  calls: number;
}

export async function diff(
  options: DiffOptions,
  old: string,
  current: string = options.config,
): Promise<void> {
  const versions = [old, current].map((given) => versionAt(given, options.config));
  const [before, after] = policiesOf(versions, options.config) as [Policy, Policy];
  const changes = compare(before, after);
  const widens = changes.some(({ direction }) => direction === "widens");
  const replayed =
    options.journal && changes.length > 0 ? await replayJournal(options, before, after) : undefined;
  const lines = [...describeChanges(changes), ...(replayed ? describeReplay(replayed) : [])];
  await (options.json ? print(options, { widens, changes, replay: replayed }) : printLines(lines));
  if (widens) process.exitCode = EXIT.finding;
}

/** Undefined where the old version's deployment has no state, as in CI. */
async function replayJournal(
  options: DiffOptions,
  before: Policy,
  after: Policy,
): Promise<Replay | undefined> {
  const { spec, folder } = before.config;
  const stateFolder = stateFolderOf(() => spec.name);
  if (!databaseUrl() && !existsSync(storePath(stateFolder))) return undefined;
  const state = await State.open(stateFolder, { mustExist: true });
  try {
    const reading = { folder, sinceMs: options.since, progress: progressBar("Reading the journal") };
    return await replay(await History.open(state.store, reading), before, after, options.calls);
  } finally {
    await state.close();
  }
}
