import { join } from "node:path";
import type { Store } from "../store.ts";
import { SqliteApprovers } from "./approvers.ts";
import { SqliteCalls } from "./calls.ts";
import { Commits } from "./commits.ts";
import { SqliteCredentials } from "./credentials.ts";
import { Database } from "./database.ts";
import { SqliteDelegations } from "./delegations.ts";
import { DiskSync } from "./disk-sync.ts";
import { SqliteGrants } from "./grants.ts";
import { SqliteJournal } from "./journal.ts";
import { SqliteKeys } from "./keys.ts";
import { SqliteOutbox } from "./outbox.ts";
import { SqlitePlans } from "./plans.ts";
import { SqliteSettings } from "./settings.ts";

export function storePath(stateFolder: string): string {
  return join(stateFolder, "remit.db");
}

/** Opens the embedded store. Any number of processes on one machine may share it. */
export async function openSqliteStore(stateFolder: string, now: () => number = Date.now): Promise<Store> {
  const path = storePath(stateFolder);
  const database = await Database.open(path);
  const commits = new Commits(database, new DiskSync(path), now);
  return {
    grants: new SqliteGrants(database, commits, now),
    calls: new SqliteCalls(database, commits),
    plans: new SqlitePlans(database, commits, now),
    delegations: new SqliteDelegations(database, commits),
    approvers: new SqliteApprovers(database, commits),
    outbox: new SqliteOutbox(database, commits, now),
    journal: new SqliteJournal(database, commits),
    keys: new SqliteKeys(database, commits),
    credentials: new SqliteCredentials(database, commits),
    settings: new SqliteSettings(database, commits),
    async close(): Promise<void> {
      await commits.close();
      database.connection.close();
    },
  };
}
