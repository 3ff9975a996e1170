import type { KeyStore, Rotation, StoredKey } from "../store.ts";
import { type Engine, EVERYTHING, type Parameter, type Transaction } from "./engine.ts";
import { claimReply } from "./replies.ts";
import { EVERY_GRANT, endGrants } from "./standing.ts";

interface KeyRow {
  id: string;
  public_jwk: string;
  private_jwk: string | null;
  retired_at: number | null;
  compromised: number;
}

async function insertKey(transaction: Transaction, { id, publicJwk, sealed }: StoredKey): Promise<void> {
  const sql = "INSERT INTO signing_keys (id, public_jwk, private_jwk) VALUES (?, ?, ?)";
  await transaction.run(sql, id, JSON.stringify(publicJwk), sealed ?? null);
}

export class SqlKeys implements KeyStore {
  constructor(private readonly engine: Engine) {}

  all(): Promise<StoredKey[]> {
    return this.#select("ORDER BY ordinal DESC");
  }

  async find(id: string): Promise<StoredKey | undefined> {
    return (await this.#select("WHERE id = ?", id))[0];
  }

  async current(): Promise<StoredKey | undefined> {
    return (await this.#select("ORDER BY ordinal DESC LIMIT 1"))[0];
  }

  addFirst(key: StoredKey): Promise<void> {
    return this.engine.transact("keys", async (transaction) => {
      if (!(await transaction.get("SELECT 1 FROM signing_keys"))) await insertKey(transaction, key);
    });
  }

  rotate({ key, compromised, once, record }: Rotation): Promise<boolean> {
    return this.engine.transact(EVERYTHING, async (transaction) => {
      if (!(await claimReply(transaction, once))) return false;
      await transaction.run(
        "UPDATE signing_keys SET private_jwk = NULL, retired_at = ? WHERE retired_at IS NULL",
        transaction.nowMs,
      );
      if (compromised) {
        await transaction.run("UPDATE signing_keys SET compromised = 1");
        await endGrants(transaction, EVERY_GRANT, "its signing key was compromised");
      }
      await insertKey(transaction, key);
      transaction.records.push(record);
      return true;
    });
  }

  async #select(clause: string, ...parameters: Parameter[]): Promise<StoredKey[]> {
    return (await this.engine.all<KeyRow>(`SELECT * FROM signing_keys ${clause}`, ...parameters)).map(
      (row) => ({
        id: row.id,
        publicJwk: JSON.parse(row.public_jwk),
        sealed: row.private_jwk ?? undefined,
        retiredAt: row.retired_at ?? undefined,
        compromised: row.compromised === 1,
      }),
    );
  }
}
