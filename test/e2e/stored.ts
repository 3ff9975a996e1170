// Goes behind Remit's back, to whichever store a project has.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { dump, psql } from "../support/postgres.ts";

export function onFile(file: string, sql: string) {
  const database = new Sqlite(file);
  try {
    const statement = database.prepare(sql);
    if (statement.reader) return statement.pluck().all().map(String);
    statement.run();
    return [];
  } finally {
    database.close();
  }
}

/** The first column of each row, as text. */
export function query({ env, state }, sql: string) {
  if (!env.REMIT_DATABASE_URL) return onFile(join(state, "remit.db"), sql);
  return psql(env.REMIT_DATABASE_URL, sql).split("\n").filter(Boolean);
}

export function everythingStored({ env, state }) {
  if (env.REMIT_DATABASE_URL) return dump(env.REMIT_DATABASE_URL);
  return readdirSync(state)
    .filter((name) => name.startsWith("remit.db"))
    .map((name) => readFileSync(join(state, name), "latin1"))
    .join();
}
