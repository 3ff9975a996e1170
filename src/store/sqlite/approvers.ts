import type { JournalRecord } from "../../model/records.ts";
import type { ApproverKey, ApproverStore } from "../store.ts";
import type { Commits } from "./commits.ts";
import type { Database } from "./database.ts";

interface KeyRow {
  id: string;
  user: string;
  public_jwk: string;
  sealed: string | null;
}

function keyOf({ id, user, public_jwk, sealed }: KeyRow): ApproverKey {
  return { id, user, publicJwk: JSON.parse(public_jwk), sealed: sealed ?? undefined };
}

export class SqliteApprovers implements ApproverStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
  ) {}

  async current(user: string): Promise<ApproverKey | undefined> {
    const row = this.#current(user);
    return row && keyOf(row);
  }

  async all(): Promise<ApproverKey[]> {
    return this.database.all<KeyRow>("SELECT * FROM approver_keys ORDER BY rowid").map(keyOf);
  }

  enrol(
    { id, user, publicJwk, sealed }: ApproverKey,
    replaces: string | undefined,
    record: JournalRecord,
  ): Promise<boolean> {
    return this.commits.run(({ records }) => {
      if (this.#current(user)?.id !== replaces) return false;
      this.database.run("UPDATE approver_keys SET sealed = NULL WHERE user = ?", user);
      this.database.run(
        "INSERT INTO approver_keys VALUES (?, ?, ?, ?)",
        id,
        user,
        JSON.stringify(publicJwk),
        sealed ?? null,
      );
      records.push(record);
      return true;
    });
  }

  #current(user: string): KeyRow | undefined {
    return this.database.get("SELECT * FROM approver_keys WHERE user = ? AND sealed IS NOT NULL", user);
  }
}
