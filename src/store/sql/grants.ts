import {
  type Grant,
  lineageOf,
  type Revocation,
  type RevocationTarget,
  type Run,
  type Standing,
} from "../../model/grant.ts";
import { parseJson, stringifyJson } from "../../model/json.ts";
import type { JournalRecord } from "../../model/records.ts";
import type { GrantStore, Issue, IssueVerdict, Once } from "../store.ts";
import { isSuperseded } from "./apply.ts";
import { type Engine, EVERYTHING, type Sql, type Transaction } from "./engine.ts";
import { insertGrant } from "./insert-grant.ts";
import { cancelPlansOf, withdrawSignaturesOf } from "./plans.ts";
import { claimReply, recallReply } from "./replies.ts";
import { barOn, revoke } from "./revocations.ts";
import { below, endGrants, exceptApprovals, only } from "./standing.ts";

export class SqlGrants implements GrantStore {
  constructor(private readonly engine: Engine) {}

  issue(issue: Issue): Promise<IssueVerdict> {
    const { run, replaces } = issue;
    // Nobody knows a new run's id yet, but two clients can start the same hosted run.
    return this.engine.transact((!replaces && run.hosted?.key) || run.id, (transaction) =>
      issueIn(transaction, issue),
    );
  }

  async run(id: string): Promise<Run | undefined> {
    const row = await this.engine.get<{ body: string; ended_at: number | null }>(
      "SELECT body, ended_at FROM runs WHERE id = ?",
      id,
    );
    return row && { ...(parseJson(row.body) as unknown as Run), endedAt: row.ended_at ?? undefined };
  }

  hostedRuns(key?: string): Promise<Run[]> {
    return hostedRuns(this.engine, key);
  }

  async grant(id: string): Promise<Grant | undefined> {
    const row = await this.engine.get<{ body: string }>("SELECT body FROM grants WHERE id = ?", id);
    return row && (parseJson(row.body) as unknown as Grant);
  }

  async scopeText(hash: string): Promise<string | undefined> {
    return (await this.engine.get<{ permits: string }>("SELECT permits FROM scopes WHERE hash = ?", hash))
      ?.permits;
  }

  standing(grant: string): Promise<Standing> {
    return this.engine.standing(grant);
  }

  end(grant: Grant, why: string): Promise<void> {
    return this.engine.transact(grant.run, (transaction) =>
      endGrants(transaction, grant.delegation ? below(lineageOf(grant)) : only(grant.id), why),
    );
  }

  endRun(id: string, record: JournalRecord): Promise<void> {
    return this.engine.transact(id, async (transaction) => {
      if (
        (await transaction.run(
          "UPDATE runs SET ended_at = ? WHERE id = ? AND ended_at IS NULL",
          transaction.nowMs,
          id,
        )) === 0
      )
        return;
      await endGrants(transaction, below(`${id}/`), "its run ended");
      await cancelPlansOf(transaction, id);
      transaction.records.push(record);
    });
  }

  revoke(target: RevocationTarget, declared: boolean, record: JournalRecord): Promise<number | undefined> {
    return this.engine.transact(EVERYTHING, async (transaction) => {
      const touched = await revoke(transaction, target, declared);
      if (touched === undefined) return undefined;
      if (target.kind === "user") await withdrawSignaturesOf(transaction, target.id);
      transaction.records.push(record);
      return touched;
    });
  }

  restore({ kind, id }: RevocationTarget, record: JournalRecord): Promise<boolean> {
    return this.engine.transact(EVERYTHING, async (transaction) => {
      const restored =
        (await transaction.run("DELETE FROM revocations WHERE kind = ? AND id = ?", kind, id)) > 0;
      if (restored) transaction.records.push(record);
      return restored;
    });
  }

  revocations(): Promise<Revocation[]> {
    return this.engine.all('SELECT kind, id, revoked_at AS "revokedAt" FROM revocations ORDER BY revoked_at');
  }

  async found(run: string, type: string): Promise<string[]> {
    const rows = await this.engine.all<{ id: string }>(
      "SELECT id FROM found_objects WHERE run = ? AND type = ? ORDER BY id",
      run,
      type,
    );
    return rows.map(({ id }) => id);
  }

  async noteFound(run: string, type: string, ids: string[]): Promise<void> {
    if (ids.length === 0) return;
    const sql = `INSERT INTO found_objects VALUES ${ids.map(() => "(?, ?, ?)").join(", ")} ON CONFLICT DO NOTHING`;
    await this.engine.transact(
      run,
      (transaction) => transaction.run(sql, ...ids.flatMap((id) => [run, type, id])),
      false,
    );
  }

  recall(key: string): Promise<Once | undefined> {
    return recallReply(this.engine, key, this.engine.now());
  }
}

async function hostedRuns(sql: Sql, key: string | undefined): Promise<Run[]> {
  const open = "SELECT body FROM runs WHERE hosted IS NOT NULL AND ended_at IS NULL";
  const rows = await (key === undefined
    ? sql.all<{ body: string }>(open)
    : sql.all<{ body: string }>(`${open} AND hosted = ?`, key));
  return rows.map(({ body }) => parseJson(body) as unknown as Run);
}

async function issueIn(
  transaction: Transaction,
  { run, grant, scope, replaces, keepsChildren, once, record }: Issue,
): Promise<IssueVerdict> {
  if (await isSuperseded(transaction, grant.policy)) return { kind: "superseded" };
  const bar = await barOn(transaction, grant);
  if (bar) return { kind: "revoked", by: bar };
  if (replaces) {
    const current = await transaction.get<{ grant_id: string }>(
      "SELECT grant_id FROM runs WHERE id = ? AND ended_at IS NULL",
      run.id,
    );
    if (!current) return { kind: "run_ended" };
    if (current.grant_id !== replaces) return { kind: "overtaken" };
  } else if (run.hosted && (await hostedRuns(transaction, run.hosted.key)).length > 0) {
    return { kind: "overtaken" };
  }
  if (!(await claimReply(transaction, once))) return { kind: "overtaken" };

  if (replaces)
    await endGrants(
      transaction,
      keepsChildren ? only(replaces) : exceptApprovals(below(`${run.id}/`)),
      "its run has a newer grant",
    );
  await transaction.run(
    "INSERT INTO runs VALUES (?, ?, NULL, ?, ?) ON CONFLICT (id) DO UPDATE SET grant_id = excluded.grant_id, body = excluded.body",
    run.id,
    grant.id,
    run.hosted?.key ?? null,
    stringifyJson(run),
  );
  transaction.records.push(record);
  return { kind: "issued", standing: await insertGrant(transaction, grant, scope) };
}
