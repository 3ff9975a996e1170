import type { JournalRecord } from "../../model/records.ts";
import type { ApproverKey, ApproverStore } from "../store.ts";
import type { Engine, Sql } from "./engine.ts";

interface KeyRow {
  id: string;
  person: string;
  public_jwk: string;
  sealed: string | null;
}

function keyOf({ id, person, public_jwk, sealed }: KeyRow): ApproverKey {
  return { id, user: person, publicJwk: JSON.parse(public_jwk), sealed: sealed ?? undefined };
}

async function currentKey(sql: Sql, user: string): Promise<ApproverKey | undefined> {
  const row = await sql.get<KeyRow>(
    "SELECT * FROM approver_keys WHERE person = ? AND sealed IS NOT NULL",
    user,
  );
  return row && keyOf(row);
}

export class SqlApprovers implements ApproverStore {
  constructor(private readonly engine: Engine) {}

  current(user: string): Promise<ApproverKey | undefined> {
    return currentKey(this.engine, user);
  }

  async all(): Promise<ApproverKey[]> {
    return (await this.engine.all<KeyRow>("SELECT * FROM approver_keys ORDER BY ordinal")).map(keyOf);
  }

  enrol(
    { id, user, publicJwk, sealed }: ApproverKey,
    replaces: string | undefined,
    record: JournalRecord,
  ): Promise<boolean> {
    return this.engine.transact("approvers", async (transaction) => {
      if ((await currentKey(transaction, user))?.id !== replaces) return false;
      await transaction.run("UPDATE approver_keys SET sealed = NULL WHERE person = ?", user);
      const sql = "INSERT INTO approver_keys (id, person, public_jwk, sealed) VALUES (?, ?, ?, ?)";
      await transaction.run(sql, id, user, JSON.stringify(publicJwk), sealed ?? null);
      transaction.records.push(record);
      return true;
    });
  }
}
