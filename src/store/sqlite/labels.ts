import type { HeldLabel } from "../../model/labels.ts";
import type { Transaction } from "./commits.ts";
import type { Database } from "./database.ts";

export function readLabels(database: Database, holder: string): HeldLabel[] {
  return database.all("SELECT label, tool, decision FROM labels WHERE holder = ?", holder);
}

/** Read once in a transaction, however many calls ask. */
export function heldBy(database: Database, { labels }: Transaction, holder: string): HeldLabel[] {
  let held = labels.get(holder);
  if (!held) {
    held = readLabels(database, holder);
    labels.set(holder, held);
  }
  return held;
}

export function addLabels(
  database: Database,
  transaction: Transaction,
  holder: string,
  added: HeldLabel[],
): void {
  const held = heldBy(database, transaction, holder);
  for (const entry of added) {
    if (held.some(({ label }) => label === entry.label)) continue;
    database.run("INSERT INTO labels VALUES (?, ?, ?, ?)", holder, entry.label, entry.tool, entry.decision);
    held.push(entry);
  }
}
