/** Deletes a little at a time, so that no call waits long behind it. */
import { setTimeout as sleep } from "node:timers/promises";
import type { RetentionStore } from "../store.ts";
import { type Engine, placeholders } from "./engine.ts";

const PAGE = 200;
/** Other processes poll for SQLite's write lock, and would never find it free. */
const PAUSE_MS = 5;

export class SqlRetention implements RetentionStore {
  constructor(private readonly engine: Engine) {}

  async lastBlock(): Promise<number> {
    return Number(
      (await this.engine.get<{ seq: number | null }>("SELECT max(seq) AS seq FROM journal"))?.seq ?? 0,
    );
  }

  async dropBlocks(through: number): Promise<void> {
    const sql = `DELETE FROM journal WHERE seq IN (SELECT seq FROM journal WHERE seq <= ? ORDER BY seq LIMIT ${PAGE})`;
    while (
      (await this.engine.transact("retention", (transaction) => transaction.run(sql, through), false)) > 0
    )
      await sleep(PAUSE_MS);
  }

  /** A run that has ended never starts again, so nothing here needs its lock. Its own row goes last. */
  async dropRuns(endedBeforeMs: number): Promise<number> {
    const grants = "SELECT id, (SELECT ended_at FROM runs WHERE runs.id = run) AS ended_at FROM grants";
    for await (const ids of this.#ended(grants, endedBeforeMs))
      await this.#delete(ids, { artifacts: "grant_id", labels: "holder", grants: "id" });
    let runs = 0;
    for await (const ids of this.#ended("SELECT id, ended_at FROM runs", endedBeforeMs)) {
      await this.engine.transact(
        "retention",
        async (transaction) => {
          // "0" is the character after "/".
          for (const id of ids)
            await transaction.run("DELETE FROM meters WHERE meter >= ? AND meter < ?", `${id}/`, `${id}0`);
        },
        false,
      );
      await this.#delete(ids, { plans: "run", labels: "holder", found_objects: "run", runs: "id" });
      runs += ids.length;
    }
    return runs;
  }

  async *#ended(select: string, beforeMs: number): AsyncIterable<string[]> {
    for (let after: string | undefined = ""; after !== undefined; ) {
      const page: { id: string; ended_at: number | null }[] = await this.engine.all(
        `${select} WHERE id > ? ORDER BY id LIMIT ${PAGE}`,
        after,
      );
      const ids = page.filter(({ ended_at }) => ended_at !== null && ended_at < beforeMs).map(({ id }) => id);
      if (ids.length > 0) yield await sleep(PAUSE_MS, ids);
      after = page.at(-1)?.id;
    }
  }

  #delete(ids: string[], columnByTable: Record<string, string>): Promise<void> {
    return this.engine.transact(
      "retention",
      async (transaction) => {
        for (const [table, column] of Object.entries(columnByTable))
          await transaction.run(`DELETE FROM ${table} WHERE ${column} IN (${placeholders(ids)})`, ...ids);
      },
      false,
    );
  }
}
