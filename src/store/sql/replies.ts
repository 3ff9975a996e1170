/** Keys that can be claimed once, and values that are kept for a time. */
import { DAY_MS } from "../../model/time.ts";
import type { Once } from "../store.ts";
import type { Engine, Sql, Transaction } from "./engine.ts";

export const RECALL_REPLY = "SELECT key, fingerprint, reply FROM replies WHERE key = ? AND expires_at > ?";
export const PUT_REPLY = `INSERT INTO replies VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE
  SET fingerprint = excluded.fingerprint, expires_at = excluded.expires_at, reply = excluded.reply`;

export function replyRow(
  { key, fingerprint, reply }: Once,
  nowMs: number,
  lifeMs = DAY_MS,
): [string, string, number, string] {
  return [key, fingerprint, nowMs + lifeMs, reply];
}

export function recallReply(sql: Sql, key: string, nowMs: number): Promise<Once | undefined> {
  return sql.get(RECALL_REPLY, key, nowMs);
}

/** False if the key is taken. It needs no lock. */
export async function claimReply(
  transaction: Transaction,
  once: Once | undefined,
  lifeMs?: number,
): Promise<boolean> {
  const { nowMs } = transaction;
  return (
    !once ||
    (await transaction.run(
      `${PUT_REPLY} WHERE replies.expires_at <= ?`,
      ...replyRow(once, nowMs, lifeMs),
      nowMs,
    )) > 0
  );
}

/** A little at a time, so that no call waits long behind it. */
export async function pruneReplies(engine: Engine): Promise<void> {
  const expired = "SELECT key FROM replies WHERE expires_at <= ?";
  while (await engine.get(`${expired} LIMIT 1`, engine.now())) {
    const sql = `DELETE FROM replies WHERE expires_at <= ? AND key IN (${expired} LIMIT 500 ${engine.unlessLocked})`;
    if (
      (await engine.transact(
        "prune",
        (transaction) => transaction.run(sql, transaction.nowMs, transaction.nowMs),
        false,
      )) === 0
    )
      return;
  }
}
