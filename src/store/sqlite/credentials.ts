import type { CredentialStore } from "../store.ts";
import type { Commits } from "./commits.ts";
import type { Database, Parameter } from "./database.ts";

export class SqliteCredentials implements CredentialStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
  ) {}

  async find(server: string): Promise<string | undefined> {
    return this.database.get<{ sealed: string }>("SELECT sealed FROM credentials WHERE server = ?", server)
      ?.sealed;
  }

  async save(server: string, sealed: string): Promise<void> {
    await this.#change("INSERT OR REPLACE INTO credentials VALUES (?, ?)", server, sealed);
  }

  replace(server: string, seen: string, sealed: string): Promise<boolean> {
    return this.#change(
      "UPDATE credentials SET sealed = ? WHERE server = ? AND sealed = ?",
      sealed,
      server,
      seen,
    );
  }

  remove(server: string): Promise<boolean> {
    return this.#change("DELETE FROM credentials WHERE server = ?", server);
  }

  #change(sql: string, ...parameters: Parameter[]): Promise<boolean> {
    return this.commits.run(() => this.database.run(sql, ...parameters).changes > 0);
  }
}
