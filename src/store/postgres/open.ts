import { messageOf } from "../../model/text.ts";
import { storeOn } from "../sql/store.ts";
import { type Store, StoreError } from "../store.ts";
import { Connections } from "./connections.ts";
import { PostgresEngine } from "./engine.ts";
import { migrate } from "./migrations.ts";

/** Opens the shared store. Undefined if the database holds none, and `mayCreate` is false. */
export async function openPostgresStore(url: string, mayCreate = true): Promise<Store | undefined> {
  const connections = new Connections(url);
  const engine = new PostgresEngine(connections);
  try {
    if ((await migrate(connections, mayCreate)) > 0 || mayCreate) {
      await engine.readClock();
      return storeOn(engine);
    }
  } catch (error) {
    await engine.close();
    // The URL may hold a password.
    throw new StoreError(
      `The store at REMIT_DATABASE_URL cannot be opened: ${messageOf((error as Error).cause ?? error)}.`,
    );
  }
  await engine.close();
  return undefined;
}
