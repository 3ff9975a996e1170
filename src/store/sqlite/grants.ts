import type { Grant, Revocation, RevocationTarget, Run, Standing } from "../../model/grant.ts";
import { lineageOf } from "../../model/grant.ts";
import { parseJson, stringifyJson } from "../../model/json.ts";
import type { JournalRecord } from "../../model/records.ts";
import type { GrantStore, Issue, IssueVerdict, Once } from "../store.ts";
import type { Commits, Transaction } from "./commits.ts";
import type { Database } from "./database.ts";
import { insertGrant } from "./insert-grant.ts";
import { cancelPlansOf, withdrawSignaturesOf } from "./plans.ts";
import { claimReply, recallReply } from "./replies.ts";
import { barOn, listRevocations, restore, revoke } from "./revocations.ts";
import { below, endGrants, readStanding } from "./standing.ts";

export class SqliteGrants implements GrantStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly now: () => number,
  ) {}

  issue(issue: Issue): Promise<IssueVerdict> {
    return this.commits.run((transaction) => this.#issue(transaction, issue));
  }

  #issue(
    transaction: Transaction,
    { run, grant, scope, replaces, keepsChildren, once, record }: Issue,
  ): IssueVerdict {
    const { database } = this;
    const bar = barOn(database, grant);
    if (bar) return { kind: "revoked", by: bar };
    if (replaces) {
      const current = database.get<{ grant_id: string; ended_at: number | null }>(
        "SELECT grant_id, ended_at FROM runs WHERE id = ?",
        run.id,
      );
      if (current?.ended_at !== null) return { kind: "run_ended" };
      if (current.grant_id !== replaces) return { kind: "overtaken" };
    } else if (run.hosted && this.#hostedRuns(run.hosted.key).length > 0) {
      return { kind: "overtaken" };
    }
    if (!claimReply(database, once, transaction.nowMs)) return { kind: "overtaken" };

    if (replaces) {
      const { where, parameters } = keepsChildren
        ? { where: "id = ?", parameters: [replaces] }
        : below(`${run.id}/`);
      // An approval waits for its call, through any number of renewals.
      endGrants(
        database,
        transaction,
        { where: `${where} AND plan IS NULL`, parameters },
        "its run has a newer grant",
      );
    }
    database.run(
      "INSERT INTO runs VALUES (?, ?, NULL, ?, ?) ON CONFLICT (id) DO UPDATE SET grant_id = excluded.grant_id, body = excluded.body",
      run.id,
      grant.id,
      run.hosted?.key ?? null,
      stringifyJson(run),
    );
    transaction.records.push(record);
    return { kind: "issued", standing: insertGrant(database, grant, scope) };
  }

  async run(id: string): Promise<Run | undefined> {
    const row = this.database.get<{ body: string; ended_at: number | null }>(
      "SELECT body, ended_at FROM runs WHERE id = ?",
      id,
    );
    return row && { ...(parseJson(row.body) as unknown as Run), endedAt: row.ended_at ?? undefined };
  }

  async hostedRuns(key?: string): Promise<Run[]> {
    return this.#hostedRuns(key);
  }

  #hostedRuns(key: string | undefined): Run[] {
    const sql =
      "SELECT body FROM runs WHERE hosted IS NOT NULL AND ended_at IS NULL AND hosted = coalesce(?, hosted)";
    return this.database
      .all<{ body: string }>(sql, key ?? null)
      .map(({ body }) => parseJson(body) as unknown as Run);
  }

  async grant(id: string): Promise<Grant | undefined> {
    const row = this.database.get<{ body: string }>("SELECT body FROM grants WHERE id = ?", id);
    return row && (parseJson(row.body) as unknown as Grant);
  }

  async scopeText(hash: string): Promise<string | undefined> {
    return this.database.get<{ permits: string }>("SELECT permits FROM scopes WHERE hash = ?", hash)?.permits;
  }

  async standing(grant: string): Promise<Standing> {
    return readStanding(this.database, grant);
  }

  end(grant: Grant, why: string): Promise<void> {
    return this.commits.run((transaction) => {
      endGrants(
        this.database,
        transaction,
        grant.delegation ? below(lineageOf(grant)) : { where: "id = ?", parameters: [grant.id] },
        why,
      );
    });
  }

  endRun(id: string, record: JournalRecord): Promise<void> {
    return this.commits.run((transaction) => {
      const { changes } = this.database.run(
        "UPDATE runs SET ended_at = ? WHERE id = ? AND ended_at IS NULL",
        transaction.nowMs,
        id,
      );
      if (changes === 0) return;
      endGrants(this.database, transaction, below(`${id}/`), "its run ended");
      cancelPlansOf(this.database, id);
      transaction.records.push(record);
    });
  }

  revoke(target: RevocationTarget, declared: boolean, record: JournalRecord): Promise<number | undefined> {
    return this.commits.run((transaction) => {
      const touched = revoke(this.database, transaction, target, declared);
      if (touched === undefined) return undefined;
      if (target.kind === "user") withdrawSignaturesOf(this.database, transaction, target.id);
      transaction.records.push(record);
      return touched;
    });
  }

  restore(target: RevocationTarget, record: JournalRecord): Promise<boolean> {
    return this.commits.run((transaction) => {
      const restored = restore(this.database, target);
      if (restored) transaction.records.push(record);
      return restored;
    });
  }

  async revocations(): Promise<Revocation[]> {
    return listRevocations(this.database);
  }

  async found(run: string, type: string): Promise<string[]> {
    return this.database
      .all<{ id: string }>("SELECT id FROM found WHERE run = ? AND type = ? ORDER BY id", run, type)
      .map(({ id }) => id);
  }

  noteFound(run: string, type: string, ids: string[]): Promise<void> {
    const sql = "INSERT OR IGNORE INTO found SELECT ?, ?, value FROM json_each(?)";
    return this.commits.run(() => void this.database.run(sql, run, type, JSON.stringify(ids)), false);
  }

  async recall(key: string): Promise<Once | undefined> {
    return recallReply(this.database, key, this.now());
  }
}
