import type { JournalRecord } from "../../model/records.ts";
import type { SettingName, SettingStore } from "../store.ts";
import type { Engine, Sql, Transaction } from "./engine.ts";

export async function readSetting(sql: Sql, name: string): Promise<string | undefined> {
  return (await sql.get<{ value: string }>("SELECT value FROM settings WHERE name = ?", name))?.value;
}

export async function writeSetting(transaction: Transaction, name: string, value: string): Promise<void> {
  await transaction.run(
    "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
    name,
    value,
  );
}

export class SqlSettings implements SettingStore {
  constructor(private readonly engine: Engine) {}

  get(name: SettingName): Promise<string | undefined> {
    return readSetting(this.engine, name);
  }

  set(name: SettingName, value: string): Promise<void> {
    return this.engine.transact("settings", (transaction) => writeSetting(transaction, name, value));
  }

  async setOnce(name: SettingName, value: string): Promise<string> {
    return (
      (await readSetting(this.engine, name)) ??
      this.engine.transact("settings", async (transaction) => {
        await transaction.run("INSERT INTO settings VALUES (?, ?) ON CONFLICT DO NOTHING", name, value);
        return (await readSetting(transaction, name)) as string;
      })
    );
  }

  replace(
    name: SettingName,
    seen: string | undefined,
    value: string,
    record: JournalRecord,
  ): Promise<boolean> {
    return this.engine.transact("settings", async (transaction) => {
      if ((await readSetting(transaction, name)) !== seen) return false;
      await writeSetting(transaction, name, value);
      transaction.records.push(record);
      return true;
    });
  }

  async registerPolicy(version: string, content: string, record: JournalRecord): Promise<void> {
    if ((await readSetting(this.engine, "policy")) === version) return;
    await this.engine.transact("settings", async (transaction) => {
      await transaction.run(
        "INSERT INTO policies VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        version,
        transaction.nowMs,
        content,
      );
      await writeSetting(transaction, "policy", version);
      transaction.records.push(record);
    });
  }

  async policy(version: string): Promise<string | undefined> {
    return (
      await this.engine.get<{ content: string }>("SELECT content FROM policies WHERE version = ?", version)
    )?.content;
  }
}
