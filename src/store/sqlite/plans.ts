import type { Decision } from "../../model/approval.ts";
import { parseJson, stringifyJson } from "../../model/json.ts";
import { isOpen, OPEN_STATES, type Plan, revise } from "../../model/plan.ts";
import type { PlanChange, PlanStore, PlanVerdict } from "../store.ts";
import type { Commits, Transaction } from "./commits.ts";
import type { Database, Parameter } from "./database.ts";
import { insertGrant } from "./insert-grant.ts";
import { postNotices } from "./outbox.ts";
import { barOn } from "./revocations.ts";
import { endGrants } from "./standing.ts";

const IS_OPEN = `state IN (${OPEN_STATES.map((state) => `'${state}'`).join(", ")})`;

export function isNextRevision(database: Database, { content, revision }: Plan): boolean {
  return (
    database.get("SELECT 1 FROM plans WHERE id = ? AND revision = ?", content.plan, revision - 1) !==
    undefined
  );
}

export function writePlan(database: Database, plan: Plan): void {
  database.run(
    `INSERT INTO plans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
       revision = excluded.revision, state = excluded.state, expires_at = excluded.expires_at,
       standing_grant = excluded.standing_grant, body = excluded.body`,
    plan.content.plan,
    plan.content.run,
    plan.content.tool,
    plan.callKey,
    plan.revision,
    plan.state,
    plan.expiresAt,
    plan.standingGrant ?? null,
    stringifyJson(plan),
  );
}

export function cancelPlansOf(database: Database, run: string): void {
  database.run(
    `UPDATE plans SET state = 'cancelled', revision = revision + 1 WHERE run = ? AND ${IS_OPEN}`,
    run,
  );
}

/** What a revoked person signed is void for good, so restoring them revives nothing. The journal keeps it. */
export function withdrawSignaturesOf(database: Database, transaction: Transaction, user: string): void {
  const isTheirs = ({ kind, by }: Decision): boolean => kind === "signature" && by === user;
  for (const plan of selectPlans(
    database,
    `(${IS_OPEN} AND expires_at > ?) OR standing_grant IS NOT NULL`,
    transaction.nowMs,
  )) {
    if (!plan.decisions.some(isTheirs)) continue;
    if (plan.standingGrant)
      endGrants(
        database,
        transaction,
        { where: "id = ?", parameters: [plan.standingGrant] },
        "its approver was revoked",
      );
    if (isOpen(plan, transaction.nowMs))
      writePlan(
        database,
        revise(plan, { decisions: plan.decisions.filter((decision) => !isTheirs(decision)) }),
      );
  }
}

export class SqlitePlans implements PlanStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly now: () => number,
  ) {}

  save(change: PlanChange): Promise<PlanVerdict> {
    return this.commits.run((transaction) => this.#save(transaction, change));
  }

  #save({ nowMs, records }: Transaction, change: PlanChange): PlanVerdict {
    const { database } = this;
    const { plan, opening, issues = [] } = change;
    const { run } = plan.content;
    if (!database.get("SELECT 1 FROM runs WHERE id = ? AND ended_at IS NULL", run))
      return { kind: "run_ended" };
    if (opening) {
      const latest = database.get<{ id: string }>(
        "SELECT id FROM plans WHERE call_key = ? ORDER BY rowid DESC LIMIT 1",
        plan.callKey,
      );
      if (latest?.id !== opening.after) return { kind: "overtaken" };
      const sql = `SELECT count(*) AS open FROM plans WHERE run = ? AND ${IS_OPEN} AND expires_at > ?`;
      if ((database.get<{ open: number }>(sql, run, nowMs)?.open ?? 0) >= opening.mostOpen)
        return { kind: "too_many" };
    } else if (!isNextRevision(database, plan)) {
      return { kind: "overtaken" };
    }
    const bar = issues[0] && barOn(database, issues[0].grant);
    if (bar) return { kind: "revoked", by: bar };

    for (const { grant, scope } of issues) insertGrant(database, grant, scope);
    writePlan(database, plan);
    postNotices(database, change.notices, nowMs);
    records.push(...change.records);
    return { kind: "saved" };
  }

  async find(id: string): Promise<Plan | undefined> {
    return selectPlans(this.database, "id = ?", id)[0];
  }

  async latest(callKey: string): Promise<Plan | undefined> {
    return selectPlans(this.database, "call_key = ? ORDER BY rowid DESC LIMIT 1", callKey)[0];
  }

  async standing(run: string, tool?: string): Promise<Plan[]> {
    const isLive =
      "EXISTS (SELECT 1 FROM grants WHERE id = standing_grant AND ended IS NULL AND expires_at > ?)";
    return selectPlans(
      this.database,
      `run = ? AND tool = coalesce(?, tool) AND standing_grant IS NOT NULL AND ${isLive}`,
      run,
      tool ?? null,
      this.now(),
    );
  }

  async list({ run, open }: { run?: string; open: boolean }): Promise<Plan[]> {
    const [ofRun, runs] = run === undefined ? ["TRUE", []] : ["run = ?", [run]];
    return selectPlans(
      this.database,
      `${ofRun} AND (NOT ? OR (${IS_OPEN} AND expires_at > ?)) ORDER BY rowid`,
      ...runs,
      Number(open),
      this.now(),
    );
  }
}

function selectPlans(database: Database, where: string, ...parameters: Parameter[]): Plan[] {
  return database
    .all<Pick<Plan, "state" | "revision"> & { body: string }>(
      `SELECT state, revision, body FROM plans WHERE ${where}`,
      ...parameters,
    )
    .map(({ body, ...columns }) => ({ ...(parseJson(body) as unknown as Plan), ...columns }));
}
