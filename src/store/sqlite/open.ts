import { join } from "node:path";
import { storeOn } from "../sql/store.ts";
import type { Store } from "../store.ts";
import { Commits } from "./commits.ts";
import { Database } from "./database.ts";
import { DiskSync } from "./disk-sync.ts";
import { SqliteEngine } from "./engine.ts";

export function storePath(stateFolder: string): string {
  return join(stateFolder, "remit.db");
}

/** Opens the embedded store. Any number of processes on one machine may share it. */
export async function openSqliteStore(
  stateFolder: string,
  now: () => number = () => Date.now(),
): Promise<Store> {
  const path = storePath(stateFolder);
  const database = await Database.open(path);
  return storeOn(new SqliteEngine(database, new Commits(database, new DiskSync(path), now), now));
}
