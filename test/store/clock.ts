import pg from "pg";
import { onTestFinished, vi } from "vitest";
import * as storeClock from "../../src/store/clock.ts";

/** Stops this process's clock and, given its URL, a PostgreSQL store's. Returns what moves them. */
export async function stopClocks(url?: string) {
  vi.useFakeTimers({ toFake: ["Date"] });
  // Between two answers of the database, a node counts on by its monotonic clock.
  const estimate = vi.spyOn(storeClock, "now").mockImplementation(() => Date.now());
  const database = url ? new pg.Client(url) : undefined;
  await database?.connect();
  await database?.query(`
    CREATE TABLE IF NOT EXISTS stopped_clock AS SELECT 0::bigint AS ms;
    CREATE OR REPLACE FUNCTION remit_now() RETURNS bigint LANGUAGE sql AS 'SELECT ms FROM stopped_clock'`);
  onTestFinished(async () => {
    vi.useRealTimers();
    estimate.mockRestore();
    await database?.end();
  });
  const moveTo = async (ms: number) => {
    vi.setSystemTime(ms);
    await database?.query("UPDATE stopped_clock SET ms = $1", [ms]);
  };
  await moveTo(Date.now());
  return moveTo;
}
