/** Idempotency keys, and the replies that they stand for. */
import { DAY_MS } from "../../model/time.ts";
import type { Once } from "../store.ts";
import type { Database } from "./database.ts";

export function recallReply(database: Database, key: string, nowMs: number): Once | undefined {
  return database.get(
    "SELECT key, fingerprint, reply FROM replies WHERE key = ? AND expires_at > ?",
    key,
    nowMs,
  );
}

/** False if the key is taken. */
export function claimReply(database: Database, once: Once | undefined, nowMs: number): boolean {
  if (!once) return true;
  if (recallReply(database, once.key, nowMs)) return false;
  putReply(database, once, nowMs);
  return true;
}

export function putReply(database: Database, once: Once, nowMs: number, lifeMs = DAY_MS): void {
  // Each new key clears a few old ones, so that no sweep is needed.
  database.run(
    "DELETE FROM replies WHERE key IN (SELECT key FROM replies WHERE expires_at <= ? LIMIT 4)",
    nowMs,
  );
  database.run(
    "INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)",
    once.key,
    once.fingerprint,
    nowMs + lifeMs,
    once.reply,
  );
}

export function writeReply(database: Database, { key, reply }: Once): void {
  database.run("UPDATE replies SET reply = ? WHERE key = ?", reply, key);
}

export function freeKey(database: Database, { key }: Once): void {
  database.run("DELETE FROM replies WHERE key = ?", key);
}
