import type { JournalRecord } from "../../model/records.ts";
import type { Notice, OutboxStore } from "../store.ts";
import { type Engine, placeholders, type Transaction } from "./engine.ts";

export async function postNotices(transaction: Transaction, notices: Notice[]): Promise<void> {
  for (const { id, target, body } of notices)
    await transaction.run("INSERT INTO outbox VALUES (?, ?, 0, ?, ?)", id, target, transaction.nowMs, body);
}

export class SqlOutbox implements OutboxStore {
  constructor(private readonly engine: Engine) {}

  post(notices: Notice[], record: JournalRecord): Promise<void> {
    return this.engine.transact("outbox", async (transaction) => {
      await postNotices(transaction, notices);
      transaction.records.push(record);
    });
  }

  async claim(targets: string[], leaseMs: number): Promise<(Notice & { attempts: number })[]> {
    const due = `SELECT id FROM outbox WHERE due_at <= ? AND target IN (${placeholders(targets)}) ORDER BY due_at LIMIT 16`;
    // Most polls find nothing, and need no lock to know it.
    if (!(await this.engine.get(due, this.engine.now(), ...targets))) return [];
    const sql = `UPDATE outbox SET attempts = attempts + 1, due_at = ? WHERE id IN (${due}) RETURNING id, target, attempts, body`;
    return this.engine.transact(
      "outbox",
      (transaction) => transaction.all(sql, transaction.nowMs + leaseMs, transaction.nowMs, ...targets),
      false,
    );
  }

  async finish(id: string, retryInMs?: number): Promise<void> {
    const change = (transaction: Transaction): Promise<number> =>
      retryInMs === undefined
        ? transaction.run("DELETE FROM outbox WHERE id = ?", id)
        : transaction.run("UPDATE outbox SET due_at = ? WHERE id = ?", transaction.nowMs + retryInMs, id);
    await this.engine.transact("outbox", change, false);
  }
}
