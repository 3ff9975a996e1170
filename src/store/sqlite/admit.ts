/** Admission within a group commit. It is synchronous, and reads each grant, label and meter once for the whole group. */
import type { HeldLabel } from "../../model/labels.ts";
import type { Ruling } from "../sql/engine.ts";
import { ADD_LABEL, labelRow, READ_LABELS } from "../sql/labels.ts";
import { FIND_REVISION, planRow, WRITE_PLAN } from "../sql/plans.ts";
import { PUT_REPLY, RECALL_REPLY, replyRow } from "../sql/replies.ts";
import { READ_STANDING, standingOf } from "../sql/standing.ts";
import type { Admission, SeenGrant } from "../store.ts";
import type { Group } from "./commits.ts";
import type { Database } from "./database.ts";

export function admitIn(
  database: Database,
  group: Group,
  { grants, charges, flow, plan, once, record }: Admission,
): Ruling {
  const { nowMs, ledger } = group;
  for (const grant of grants) if (!isAsSeen(database, group, grant)) return { kind: "outdated" };
  if (plan && !database.get(FIND_REVISION, plan.content.plan, plan.revision - 1)) return { kind: "outdated" };
  if (once && database.get(RECALL_REPLY, once.key, nowMs)) return { kind: "outdated" };
  const accepts = flow?.accepts;
  if (
    accepts &&
    flow.holders.some((holder) => heldBy(database, group, holder).some((label) => !accepts.includes(label)))
  )
    return { kind: "labelled" };
  if (!ledger.reserve(charges)) return { kind: "over_limit" };

  if (flow?.adds.length) {
    const holder = flow.holders.at(-1) as string;
    for (const label of flow.adds) database.run(ADD_LABEL, ...labelRow(holder, label));
    group.labels.delete(holder);
  }
  if (plan) database.run(WRITE_PLAN, ...planRow(plan));
  if (once) database.run(PUT_REPLY, ...replyRow(once, nowMs));
  group.records.push(record);
  return { kind: "admitted", atMs: nowMs };
}

function isAsSeen(database: Database, { standings }: Group, { id, revokedServers }: SeenGrant): boolean {
  let standing = standings.get(id);
  if (!standing) {
    standing = standingOf(database.get(READ_STANDING, id));
    standings.set(id, standing);
  }
  return !standing.ended && standing.revokedServers.length === revokedServers;
}

function heldBy(database: Database, { labels }: Group, holder: string): string[] {
  let held = labels.get(holder);
  if (!held) {
    held = database.all<HeldLabel>(READ_LABELS, holder).map(({ label }) => label);
    labels.set(holder, held);
  }
  return held;
}
