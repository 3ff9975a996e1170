import type { Database } from "better-sqlite3";
import { checkFormat, sharedTables } from "../sql/tables.ts";
import { SEGMENT_BLOCKS } from "./blocks.ts";

/** Entry n takes the store from format n to n + 1. A released entry never changes. */
const MIGRATIONS = [
  `
  ${sharedTables({ text: "TEXT", integer: "INTEGER", amount: "TEXT", ordinal: "INTEGER PRIMARY KEY", table: "STRICT", keyedTable: "STRICT, WITHOUT ROWID" })}
  CREATE TABLE journal (
    seq INTEGER PRIMARY KEY, chain TEXT NOT NULL, length INTEGER NOT NULL, time_ms INTEGER NOT NULL,
    hash TEXT NOT NULL, terms TEXT NOT NULL, records TEXT NOT NULL
  ) STRICT;
  CREATE INDEX root_chain ON journal (seq) WHERE chain = 'root';
  CREATE TABLE journal_segments (segment INTEGER PRIMARY KEY, first_ms INTEGER NOT NULL, last_ms INTEGER NOT NULL) STRICT;
  CREATE TABLE journal_index (
    segment INTEGER NOT NULL, term TEXT NOT NULL, blocks TEXT NOT NULL, PRIMARY KEY (segment, term)
  ) STRICT, WITHOUT ROWID;
  -- Blocks are archived oldest first, so a segment's index goes with its last block.
  CREATE TRIGGER segment_archived AFTER DELETE ON journal WHEN old.seq % ${SEGMENT_BLOCKS} = 0 BEGIN
    DELETE FROM journal_segments WHERE segment <= old.seq / ${SEGMENT_BLOCKS};
    DELETE FROM journal_index WHERE segment <= old.seq / ${SEGMENT_BLOCKS};
  END;
  `,
];

export function migrate(database: Database): void {
  const format = (): number => database.pragma("user_version", { simple: true }) as number;
  if (format() === MIGRATIONS.length) return;
  // Asked again under the write lock: another process may be starting at the same moment.
  const upgrade = database.transaction(() => {
    checkFormat(format(), MIGRATIONS.length);
    for (const migration of MIGRATIONS.slice(format())) database.exec(migration);
    database.pragma(`user_version = ${MIGRATIONS.length}`);
  });
  upgrade.immediate();
}

export function requireCurrentFormat(database: Database): void {
  const format = database.pragma("user_version", { simple: true }) as number;
  checkFormat(format, MIGRATIONS.length);
  if (format < MIGRATIONS.length) throw new Error(`it is not a Remit store of format ${MIGRATIONS.length}`);
}
