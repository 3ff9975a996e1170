import type { CredentialStore } from "../store.ts";
import type { Engine, Parameter } from "./engine.ts";

export class SqlCredentials implements CredentialStore {
  constructor(private readonly engine: Engine) {}

  async find(server: string): Promise<string | undefined> {
    return (
      await this.engine.get<{ sealed: string }>("SELECT sealed FROM credentials WHERE server = ?", server)
    )?.sealed;
  }

  async save(server: string, sealed: string): Promise<void> {
    await this.#change(
      "INSERT INTO credentials VALUES (?, ?) ON CONFLICT (server) DO UPDATE SET sealed = excluded.sealed",
      server,
      sealed,
    );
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

  async #change(sql: string, ...parameters: Parameter[]): Promise<boolean> {
    return (
      (await this.engine.transact("credentials", (transaction) => transaction.run(sql, ...parameters))) > 0
    );
  }
}
