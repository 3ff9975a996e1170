/** The applied version is one setting. It changes under every lock, so each grant is issued before or after that. */
import { type Grant, lineageOf, type Run } from "../../model/grant.ts";
import { parseJson } from "../../model/json.ts";
import type { Application } from "../store.ts";
import { type Engine, EVERYTHING, placeholders, type Sql } from "./engine.ts";
import { readSetting, writeSetting } from "./settings.ts";
import { below, endGrants } from "./standing.ts";

const GRANTS_AT_ONCE = 500;

/** Whether a version other than this one is applied. */
export async function isSuperseded(sql: Sql, version: string): Promise<boolean> {
  return ((await readSetting(sql, "applied")) ?? version) !== version;
}

export async function apply(engine: Engine, application: Application): Promise<number | undefined> {
  const { version, content, why, record } = application;
  const judge = new Judge(application);
  // Most grants are judged before the lock is taken, since every call waits for that.
  await judge.uncovered(engine, engine.now());
  return engine.transact(EVERYTHING, async (transaction) => {
    if ((await readSetting(transaction, "applied")) === version) return undefined;
    await transaction.run(
      "INSERT INTO policies VALUES (?, ?, ?) ON CONFLICT (version) DO UPDATE SET content = excluded.content",
      version,
      transaction.nowMs,
      content,
    );
    await writeSetting(transaction, "applied", version);
    const ending = await judge.uncovered(transaction, transaction.nowMs);
    for (const parameters of inParts(ending.map(({ id }) => id)))
      await endGrants(transaction, { where: `id IN (${placeholders(parameters)})`, parameters }, why);
    for (const grant of ending)
      if (grant.delegation) await endGrants(transaction, below(lineageOf(grant)), why);
    transaction.records.push({ ...record, ended: ending.length });
    return ending.length;
  });
}

/** Asks about each live grant once. */
class Judge {
  /** By id: the grant if it must end, else undefined. */
  readonly #verdicts = new Map<string, Grant | undefined>();

  constructor(private readonly application: Application) {}

  async uncovered(sql: Sql, nowMs: number): Promise<Grant[]> {
    const live = await sql.all<{ id: string }>(
      "SELECT id FROM grants WHERE ended IS NULL AND expires_at > ?",
      nowMs,
    );
    for (const ids of inParts(live.flatMap(({ id }) => (this.#verdicts.has(id) ? [] : id)))) {
      const rows = await sql.all<{ body: string; run: string; permits: string }>(
        `SELECT grants.body, runs.body AS run, permits FROM grants
          JOIN runs ON runs.id = grants.run JOIN scopes ON hash = scope WHERE grants.id IN (${placeholders(ids)})`,
        ...ids,
      );
      for (const { body, run, permits } of rows) {
        const grant = parseJson(body) as unknown as Grant;
        const stays = this.application.covers(grant, parseJson(run) as unknown as Run, permits);
        this.#verdicts.set(grant.id, stays ? undefined : grant);
      }
    }
    return live.flatMap(({ id }) => this.#verdicts.get(id) ?? []);
  }
}

function inParts(ids: string[]): string[][] {
  return Array.from({ length: Math.ceil(ids.length / GRANTS_AT_ONCE) }, (_, part) =>
    ids.slice(part * GRANTS_AT_ONCE, (part + 1) * GRANTS_AT_ONCE),
  );
}
