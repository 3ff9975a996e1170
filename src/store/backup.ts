/** The three uses of a copy. `url` is the PostgreSQL store, and `path` an SQLite store or a backup. */
import { messageOf } from "../model/text.ts";
import { now } from "./clock.ts";
import { type CopyEnd, copyTables } from "./copy.ts";
import type { MasterKey } from "./master-key.ts";
import { createFile } from "./new-file.ts";
import { IS_OPEN } from "./sql/plans.ts";
import { readSetting } from "./sql/settings.ts";
import { SqliteCopyEnd } from "./sqlite/copy-end.ts";
import { StoreError } from "./store.ts";

export type Location = { url: string } | { path: string };
export type RowCounts = Record<string, number>;

export interface Recovery {
  rows: RowCounts;
  ended: { grants: number; plans: number; runs: number };
}

export function backUp(store: Location, file: string): Promise<RowCounts> {
  return createFile(file, (draft) =>
    withEnds(async (keep) => {
      const target = keep(await SqliteCopyEnd.open(draft, { writes: true }));
      const source = keep(
        "url" in store
          ? await openPostgres(store.url)
          : await SqliteCopyEnd.open(store.path, { writes: false }),
      );
      const rows = await copyTables(target.tables(), source, target);
      // Put in a store's place by hand, it would revive what has been revoked or spent since.
      target.closeForGood("it is a backup, which only `remit recover` can bring back");
      await target.commit();
      target.dropLog();
      return rows;
    }),
  );
}

export function recover(file: string, store: Location, masterKey: MasterKey): Promise<Recovery> {
  return withEnds(async (keep) => {
    const source = keep(await SqliteCopyEnd.open(file, { writes: false }));
    const { quick_check: state } = (await source.get("PRAGMA quick_check(1)")) as { quick_check: string };
    if (state !== "ok") throw new StoreError(`${file} is damaged: ${state}.`);
    await checkKey(source, masterKey);
    const tables = await knownTables();
    const target = keep(
      "url" in store
        ? await openPostgres(store.url, tables)
        : await SqliteCopyEnd.open(store.path, { writes: true }),
    );
    const rows = await copyTables(tables, source, target);
    await target.run("DELETE FROM settings WHERE name = 'closed'");
    const ended = await endAllAuthority(target);
    await target.commit();
    return { rows, ended };
  });
}

export function moveToPostgres(path: string, url: string, masterKey: MasterKey): Promise<RowCounts> {
  return withEnds(async (keep) => {
    const source = keep(await SqliteCopyEnd.open(path, { writes: true }));
    const closed = await readSetting(source, "closed");
    if (closed) throw new StoreError(`The store ${path} is closed: ${closed}.`);
    await checkKey(source, masterKey);
    const target = keep(await openPostgres(url, source.tables()));
    const rows = await copyTables(source.tables(), source, target);
    // The source closes first. A failure between the two commits leaves no store open, and never two.
    source.closeForGood("it was moved to PostgreSQL, so set REMIT_DATABASE_URL");
    await source.commit();
    await target.commit().catch((error: unknown) => {
      throw new StoreError(
        `PostgreSQL did not confirm the move: ${messageOf(error)}. If its store is empty, run \`remit recover ${path}\`.`,
      );
    });
    return rows;
  });
}

/** Runs end too: a renewal would go on with the labels and meters of the backup's time. */
async function endAllAuthority(store: CopyEnd): Promise<Recovery["ended"]> {
  const nowMs = now();
  return {
    grants: await store.run(
      "UPDATE grants SET ended = 'the store was recovered from a backup' WHERE ended IS NULL",
    ),
    plans: await store.run(
      `UPDATE plans SET state = 'cancelled', revision = revision + 1 WHERE ${IS_OPEN}`,
      nowMs,
    ),
    runs: await store.run("UPDATE runs SET ended_at = ? WHERE ended_at IS NULL", nowMs),
  };
}

/** A store that this key cannot open would be of no use, and no longer empty. */
async function checkKey(source: CopyEnd, masterKey: MasterKey): Promise<void> {
  const wrapped = await readSetting(source, "data_keys");
  if (wrapped) await masterKey.unwrap(wrapped);
}

/** This program's own list: a file's could lack a table, or name anything. */
function knownTables(): Promise<string[]> {
  return withEnds(async (keep) => keep(await SqliteCopyEnd.open(":memory:", { writes: true })).tables());
}

async function openPostgres(url: string, fills?: string[]): Promise<CopyEnd> {
  const [{ openPostgresStore }, { PostgresCopyEnd }] = await Promise.all([
    import("./postgres/open.ts"),
    import("./postgres/copy-end.ts"),
  ]);
  // Makes the tables.
  if (fills) await (await openPostgresStore(url))?.close();
  return PostgresCopyEnd.open(url, fills);
}

async function withEnds<Result>(
  work: (keep: <End extends CopyEnd>(end: End) => End) => Promise<Result>,
): Promise<Result> {
  const ends: CopyEnd[] = [];
  try {
    return await work((end) => {
      ends.push(end);
      return end;
    });
  } catch (error) {
    throw error instanceof StoreError
      ? error
      : new StoreError(`The copy failed: ${messageOf(error)}.`, { cause: error });
  } finally {
    await Promise.all(ends.map((end) => end.close()));
  }
}
