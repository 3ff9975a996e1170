import type { Decision } from "../../model/approval.ts";
import { parseJson, stringifyJson } from "../../model/json.ts";
import { isOpen, OPEN_STATES, type Plan, revise } from "../../model/plan.ts";
import type { PlanChange, PlanStore, PlanVerdict } from "../store.ts";
import type { Engine, Parameter, Sql, Transaction } from "./engine.ts";
import { insertGrant } from "./insert-grant.ts";
import { postNotices } from "./outbox.ts";
import { barOn } from "./revocations.ts";
import { endGrants, only } from "./standing.ts";

export const IS_OPEN = `state IN (${OPEN_STATES.map((state) => `'${state}'`).join(", ")}) AND expires_at > ?`;

export const FIND_REVISION = "SELECT 1 FROM plans WHERE id = ? AND revision = ?";
export const WRITE_PLAN = `INSERT INTO plans (id, run, tool, call_key, revision, state, expires_at, standing_grant, body)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
    revision = excluded.revision, state = excluded.state, expires_at = excluded.expires_at,
    standing_grant = excluded.standing_grant, body = excluded.body`;

export function planRow(plan: Plan): Parameter[] {
  const { content, callKey, revision, state, expiresAt, standingGrant = null } = plan;
  return [
    content.plan,
    content.run,
    content.tool,
    callKey,
    revision,
    state,
    expiresAt,
    standingGrant,
    stringifyJson(plan),
  ];
}

export async function cancelPlansOf(transaction: Transaction, run: string): Promise<void> {
  await transaction.run(
    `UPDATE plans SET state = 'cancelled', revision = revision + 1 WHERE run = ? AND ${IS_OPEN}`,
    run,
    transaction.nowMs,
  );
}

/** What a revoked person signed is void for good, so restoring them revives nothing. The journal keeps it. */
export async function withdrawSignaturesOf(transaction: Transaction, user: string): Promise<void> {
  const isTheirs = ({ kind, by }: Decision): boolean => kind === "signature" && by === user;
  for (const plan of await selectPlans(
    transaction,
    `(${IS_OPEN}) OR standing_grant IS NOT NULL`,
    transaction.nowMs,
  )) {
    if (!plan.decisions.some(isTheirs)) continue;
    if (plan.standingGrant)
      await endGrants(transaction, only(plan.standingGrant), "its approver was revoked");
    const decisions = plan.decisions.filter((decision) => !isTheirs(decision));
    if (isOpen(plan, transaction.nowMs))
      await transaction.run(WRITE_PLAN, ...planRow(revise(plan, { decisions })));
  }
}

export class SqlPlans implements PlanStore {
  constructor(private readonly engine: Engine) {}

  save(change: PlanChange): Promise<PlanVerdict> {
    return this.engine.transact(change.plan.content.run, (transaction) => saveIn(transaction, change));
  }

  async find(id: string): Promise<Plan | undefined> {
    return (await selectPlans(this.engine, "id = ?", id))[0];
  }

  async latest(callKey: string): Promise<Plan | undefined> {
    return (await selectPlans(this.engine, "call_key = ? ORDER BY ordinal DESC LIMIT 1", callKey))[0];
  }

  standing(run: string, tool?: string): Promise<Plan[]> {
    const isLive =
      "EXISTS (SELECT 1 FROM grants WHERE id = standing_grant AND ended IS NULL AND expires_at > ?)";
    return selectPlans(
      this.engine,
      `run = ? AND tool = coalesce(?, tool) AND standing_grant IS NOT NULL AND ${isLive}`,
      run,
      tool ?? null,
      this.engine.now(),
    );
  }

  list({ run, open }: { run?: string; open: boolean }): Promise<Plan[]> {
    const where = [run === undefined ? "TRUE" : "run = ?", open ? IS_OPEN : "TRUE"].join(" AND ");
    return selectPlans(
      this.engine,
      `${where} ORDER BY ordinal`,
      ...(run === undefined ? [] : [run]),
      ...(open ? [this.engine.now()] : []),
    );
  }
}

async function saveIn(
  transaction: Transaction,
  { plan, opening, issues = [], records, notices }: PlanChange,
): Promise<PlanVerdict> {
  const { run, plan: id } = plan.content;
  if (!(await transaction.get("SELECT 1 FROM runs WHERE id = ? AND ended_at IS NULL", run)))
    return { kind: "run_ended" };
  if (opening) {
    const latest = await transaction.get<{ id: string }>(
      "SELECT id FROM plans WHERE call_key = ? ORDER BY ordinal DESC LIMIT 1",
      plan.callKey,
    );
    if (latest?.id !== opening.after) return { kind: "overtaken" };
    const open = await transaction.get<{ plans: number }>(
      `SELECT count(*) AS plans FROM plans WHERE run = ? AND ${IS_OPEN}`,
      run,
      transaction.nowMs,
    );
    if ((open?.plans ?? 0) >= opening.mostOpen) return { kind: "too_many" };
  } else if (!(await transaction.get(FIND_REVISION, id, plan.revision - 1))) {
    return { kind: "overtaken" };
  }
  const bar = issues[0] && (await barOn(transaction, issues[0].grant));
  if (bar) return { kind: "revoked", by: bar };

  // In one order, because a new scope stays locked until the commit.
  for (const { grant, scope } of issues.toSorted((a, b) => a.scope.hash.localeCompare(b.scope.hash)))
    await insertGrant(transaction, grant, scope);
  await transaction.run(WRITE_PLAN, ...planRow(plan));
  await postNotices(transaction, notices);
  transaction.records.push(...records);
  return { kind: "saved" };
}

async function selectPlans(sql: Sql, where: string, ...parameters: Parameter[]): Promise<Plan[]> {
  const rows = await sql.all<Pick<Plan, "state" | "revision"> & { body: string }>(
    `SELECT state, revision, body FROM plans WHERE ${where}`,
    ...parameters,
  );
  return rows.map(({ body, ...columns }) => ({ ...(parseJson(body) as unknown as Plan), ...columns }));
}
