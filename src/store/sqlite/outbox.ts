import type { JournalRecord } from "../../model/records.ts";
import type { Notice, OutboxStore } from "../store.ts";
import type { Commits } from "./commits.ts";
import type { Database } from "./database.ts";

const DUE =
  "SELECT id FROM outbox WHERE due_at <= ? AND target IN (SELECT value FROM json_each(?)) ORDER BY due_at LIMIT 16";

export function postNotices(database: Database, notices: Notice[], nowMs: number): void {
  for (const { id, target, body } of notices)
    database.run("INSERT INTO outbox VALUES (?, ?, 0, ?, ?)", id, target, nowMs, body);
}

export class SqliteOutbox implements OutboxStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly now: () => number,
  ) {}

  post(notices: Notice[], record: JournalRecord): Promise<void> {
    return this.commits.run(({ nowMs, records }) => {
      postNotices(this.database, notices, nowMs);
      records.push(record);
    });
  }

  async claim(targets: string[], leaseMs: number): Promise<(Notice & { attempts: number })[]> {
    const names = JSON.stringify(targets);
    // Most polls find nothing, and need no write lock to know it.
    if (!this.database.get(DUE, this.now(), names)) return [];
    const sql = `UPDATE outbox SET attempts = attempts + 1, due_at = ? WHERE id IN (${DUE}) RETURNING id, target, attempts, body`;
    return this.commits.run(({ nowMs }) => this.database.all(sql, nowMs + leaseMs, nowMs, names), false);
  }

  finish(id: string, retryInMs?: number): Promise<void> {
    return this.commits.run(({ nowMs }) => {
      if (retryInMs === undefined) this.database.run("DELETE FROM outbox WHERE id = ?", id);
      else this.database.run("UPDATE outbox SET due_at = ? WHERE id = ?", nowMs + retryInMs, id);
    }, false);
  }
}
