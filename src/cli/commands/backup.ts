import { existsSync, mkdirSync } from "node:fs";
import { readDeploymentName } from "../../config/load.ts";
import { stateFolderOf } from "../../config/state.ts";
import { databaseUrl } from "../../deployment/state.ts";
import { plural } from "../../model/text.ts";
import * as copies from "../../store/backup.ts";
import { MasterKey } from "../../store/master-key.ts";
import { storePath } from "../../store/sqlite/open.ts";
import { requireNewFile } from "../new-file.ts";
import { type CommonOptions, print, usageError } from "../output.ts";
import { changeState, operatorName, withState } from "../with-state.ts";

export async function backup(options: CommonOptions, file: string): Promise<void> {
  requireNewFile(file);
  const rows = await withState({ ...options, mustExist: true }, ({ folder }) =>
    copies.backUp(storeIn(folder), file),
  );
  await print(
    options,
    { file, rows },
    `Backed up ${describeRows(rows)} to ${file}.`,
    `It is of no use without ${process.env.REMIT_MASTER_KEY ? "REMIT_MASTER_KEY" : "the state folder's master.key"}, which it does not hold.`,
  );
}

export async function recover(options: CommonOptions, file: string): Promise<void> {
  if (!existsSync(file))
    throw usageError(`There is no file ${file}.`, "Name a file that `remit backup` wrote.");
  const folder = folderOf(options);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const { rows, ended } = await copies.recover(file, storeIn(folder), new MasterKey(folder));
  await changeState(options, ({ store }) =>
    store.journal.append({ kind: "recovery", by: operatorName(), ...ended }),
  );
  await print(
    options,
    { rows, ended },
    `Recovered ${describeRows(rows)}, and ended ${plural(ended.runs, "run")}, ${plural(ended.grants, "grant")} and ${plural(ended.plans, "plan")}.`,
    "Budgets, revocations, keys, logins and the journal are as they were at the backup.",
    "Before you start a node, repeat each revocation and change of keys made since.",
  );
}

export async function move(options: CommonOptions): Promise<void> {
  const url = databaseUrl();
  if (!url)
    throw usageError("REMIT_DATABASE_URL is not set.", "Set it to the empty PostgreSQL database to move to.");
  const folder = folderOf(options);
  if (!existsSync(storePath(folder)))
    throw usageError(
      `There is no state in ${folder}.`,
      "Use the same account, --config and REMIT_STATE as the running Remit.",
    );
  const rows = await copies.moveToPostgres(storePath(folder), url, new MasterKey(folder));
  await changeState(options, ({ store }) => store.journal.append({ kind: "move", by: operatorName() }));
  await print(
    options,
    { rows },
    `Moved ${describeRows(rows)} to PostgreSQL. The store in ${folder} is closed.`,
  );
}

function folderOf({ config }: CommonOptions): string {
  return stateFolderOf(() => readDeploymentName(config));
}

function storeIn(folder: string): copies.Location {
  const url = databaseUrl();
  return url ? { url } : { path: storePath(folder) };
}

function describeRows(rows: copies.RowCounts): string {
  return plural(
    Object.values(rows).reduce((sum, count) => sum + count, 0),
    "row",
  );
}
