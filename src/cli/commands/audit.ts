import { archiveJournal } from "../../journal/archive.ts";
import { readArchives } from "../../journal/archive-file.ts";
import { exportCheckpoint, readExported } from "../../journal/exported.ts";
import { findBlocks, matchBlocks } from "../../journal/query.ts";
import { verifyJournal } from "../../journal/verify.ts";
import { stringifyJson } from "../../model/json.ts";
import type { JournalFilter, TimedRecord } from "../../model/records.ts";
import { plural } from "../../model/text.ts";
import { describeRecord } from "../describe-record.ts";
import { requireNewFile } from "../new-file.ts";
import { type CommonOptions, EXIT, print, printLines } from "../output.ts";
import { operatorName, withState } from "../with-state.ts";

interface AuditOptions extends CommonOptions, JournalFilter {
  since?: number;
  until?: number;
  archive?: string[];
}

const BOOKKEEPING = new Set(["chain", "checkpoint"]);

export async function audit(options: AuditOptions): Promise<void> {
  const filter = { ...options, sinceMs: options.since, untilMs: options.until };
  if (options.archive) return printRecords(options, matchBlocks(await readArchives(options.archive), filter));
  return withState(options, ({ store }) => printRecords(options, findBlocks(store, filter)));
}

async function printRecords(
  options: AuditOptions,
  blocks: AsyncIterable<{ records: TimedRecord[] }>,
): Promise<void> {
  for await (const block of blocks) {
    const records = block.records.filter(
      ({ kind }) => options.json || options.kind || !BOOKKEEPING.has(kind),
    );
    await printLines(
      records.map((record) =>
        options.json ? stringifyJson(record) : `${record.time}  ${describeRecord(record)}`,
      ),
    );
  }
}

export async function archive(options: CommonOptions & { before: number; to: string }): Promise<void> {
  const { before: beforeMs, to: file } = options;
  requireNewFile(file);
  const { records, runs } = await withState({ ...options, mustExist: true }, ({ store, keyring }) =>
    archiveJournal(store, keyring, { beforeMs, file, by: operatorName() }),
  );
  await print(
    options,
    { file: records > 0 ? file : undefined, records, runs },
    records > 0
      ? `Moved ${plural(records, "record")} to ${file}.`
      : "No record is that old, so no file was written.",
    `Deleted ${plural(runs, "ended run")}.`,
  );
}

export async function checkpoint(options: CommonOptions): Promise<void> {
  const exported = await withState({ ...options, mustExist: true }, ({ store, keyring }) =>
    exportCheckpoint(store, keyring),
  );
  await print({ json: true }, exported);
}

export async function verify(
  options: CommonOptions & { archive?: string[]; checkpoint?: string[] },
): Promise<void> {
  const evidence = {
    archives: options.archive && (await readArchives(options.archive)),
    exported: options.checkpoint?.map(readExported),
  };
  const verification = await withState({ ...options, mustExist: true }, ({ store }) =>
    verifyJournal(store, evidence),
  );
  const { ok, records, chains, checkpoints, unsigned, archived, problems } = verification;
  const counts = `${plural(records, "record")} in ${plural(chains, "chain")}, under ${plural(checkpoints, "signed checkpoint")}`;
  const intact = [
    `The journal is intact: ${counts}.`,
    ...(unsigned > 0 ? [`Newer than the last checkpoint: ${plural(unsigned, "record")}.`] : []),
    ...(archived ? [`Blocks up to ${archived} are archived. Add --archive to check them too.`] : []),
  ];
  await print(options, verification, ...(ok ? intact : ["The journal is damaged.", ...problems]));
  if (!ok) process.exitCode = EXIT.finding;
}
