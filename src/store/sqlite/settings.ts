import type { JournalRecord } from "../../model/records.ts";
import type { SettingName, SettingStore } from "../store.ts";
import type { Commits } from "./commits.ts";
import type { Database } from "./database.ts";

export function readSetting(database: Database, name: string): string | undefined {
  return database.get<{ value: string }>("SELECT value FROM settings WHERE name = ?", name)?.value;
}

export function writeSetting(database: Database, name: string, value: string): void {
  database.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value);
}

export class SqliteSettings implements SettingStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
  ) {}

  async get(name: SettingName): Promise<string | undefined> {
    return readSetting(this.database, name);
  }

  set(name: SettingName, value: string): Promise<void> {
    return this.commits.run(() => writeSetting(this.database, name, value));
  }

  async setOnce(name: SettingName, value: string): Promise<string> {
    return (
      readSetting(this.database, name) ??
      this.commits.run(() => {
        this.database.run("INSERT OR IGNORE INTO settings VALUES (?, ?)", name, value);
        return readSetting(this.database, name) as string;
      })
    );
  }

  async registerPolicy(version: string, content: string, record: JournalRecord): Promise<void> {
    if (readSetting(this.database, "policy") === version) return;
    await this.commits.run(({ nowMs, records }) => {
      this.database.run("INSERT OR IGNORE INTO policies VALUES (?, ?, ?)", version, nowMs, content);
      writeSetting(this.database, "policy", version);
      records.push(record);
    });
  }

  async policy(version: string): Promise<string | undefined> {
    return this.database.get<{ content: string }>("SELECT content FROM policies WHERE version = ?", version)
      ?.content;
  }
}
