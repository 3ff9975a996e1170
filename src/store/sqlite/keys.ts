import type { KeyStore, Rotation, StoredKey } from "../store.ts";
import type { Commits } from "./commits.ts";
import type { Database } from "./database.ts";
import { claimReply } from "./replies.ts";
import { EVERY_GRANT, endGrants } from "./standing.ts";

interface KeyRow {
  id: string;
  public_jwk: string;
  private_jwk: string | null;
  retired_at: number | null;
  compromised: number;
}

function keyOf(row: KeyRow): StoredKey {
  return {
    id: row.id,
    publicJwk: JSON.parse(row.public_jwk),
    privateJwk: row.private_jwk ? JSON.parse(row.private_jwk) : undefined,
    retiredAt: row.retired_at ?? undefined,
    compromised: row.compromised === 1,
  };
}

export class SqliteKeys implements KeyStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
  ) {}

  async all(): Promise<StoredKey[]> {
    return this.database.all<KeyRow>("SELECT * FROM signing_keys ORDER BY rowid DESC").map(keyOf);
  }

  async find(id: string): Promise<StoredKey | undefined> {
    const row = this.database.get<KeyRow>("SELECT * FROM signing_keys WHERE id = ?", id);
    return row && keyOf(row);
  }

  async current(): Promise<StoredKey | undefined> {
    const row = this.database.get<KeyRow>("SELECT * FROM signing_keys ORDER BY rowid DESC LIMIT 1");
    return row && keyOf(row);
  }

  addFirst(key: StoredKey): Promise<void> {
    return this.commits.run(() => {
      if (!this.database.get("SELECT 1 FROM signing_keys")) this.#insert(key);
    });
  }

  rotate({ key, compromised, once, record }: Rotation): Promise<boolean> {
    return this.commits.run((transaction) => {
      if (!claimReply(this.database, once, transaction.nowMs)) return false;
      this.database.run(
        "UPDATE signing_keys SET private_jwk = NULL, retired_at = ? WHERE retired_at IS NULL",
        transaction.nowMs,
      );
      if (compromised) {
        this.database.run("UPDATE signing_keys SET compromised = 1");
        endGrants(this.database, transaction, EVERY_GRANT, "its signing key was compromised");
      }
      this.#insert(key);
      transaction.records.push(record);
      return true;
    });
  }

  #insert({ id, publicJwk, privateJwk }: StoredKey): void {
    const sql = "INSERT INTO signing_keys (id, public_jwk, private_jwk) VALUES (?, ?, ?)";
    this.database.run(sql, id, JSON.stringify(publicJwk), JSON.stringify(privateJwk));
  }
}
