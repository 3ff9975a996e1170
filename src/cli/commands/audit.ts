import { findRecords } from "../../journal/query.ts";
import { verifyJournal } from "../../journal/verify.ts";
import { stringifyJson } from "../../model/json.ts";
import type { JournalFilter } from "../../model/records.ts";
import { plural } from "../../model/text.ts";
import { describeRecord } from "../describe-record.ts";
import { type CommonOptions, EXIT, print, printLines } from "../output.ts";
import { withState } from "../with-state.ts";

interface AuditOptions extends CommonOptions, JournalFilter {
  since?: number;
  until?: number;
}

const BOOKKEEPING = new Set(["chain", "checkpoint"]);

export function audit(options: AuditOptions): Promise<void> {
  return withState(options, async ({ store }) => {
    for await (const found of findRecords(store, {
      ...options,
      sinceMs: options.since,
      untilMs: options.until,
    })) {
      const records = found.filter(({ kind }) => options.json || options.kind || !BOOKKEEPING.has(kind));
      await printLines(
        records.map((record) =>
          options.json ? stringifyJson(record) : `${record.time}  ${describeRecord(record)}`,
        ),
      );
    }
  });
}

export async function verify(options: CommonOptions): Promise<void> {
  const verification = await withState({ ...options, mustExist: true }, ({ store }) => verifyJournal(store));
  const { ok, records, chains, checkpoints, unsigned, problems } = verification;
  const counts = `${plural(records, "record")} in ${plural(chains, "chain")}, under ${plural(checkpoints, "signed checkpoint")}`;
  const intact = [
    `The journal is intact: ${counts}.`,
    ...(unsigned > 0 ? [`Newer than the last checkpoint: ${plural(unsigned, "record")}.`] : []),
  ];
  await print(options, verification, ...(ok ? intact : ["The journal is damaged.", ...problems]));
  if (!ok) process.exitCode = EXIT.finding;
}
