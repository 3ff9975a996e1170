import type { HeldLabel } from "../../model/labels.ts";
import type { Charge, Shortfall } from "../../model/meters.ts";
import type { Admission, AdmissionVerdict, CallStore, Once, SeenGrant, Settlement } from "../store.ts";
import type { Commits, Transaction } from "./commits.ts";
import type { Database } from "./database.ts";
import { addLabels, heldBy, readLabels } from "./labels.ts";
import { readUsage } from "./ledger.ts";
import { isNextRevision, writePlan } from "./plans.ts";
import { claimReply, freeKey, putReply, recallReply, writeReply } from "./replies.ts";
import { readStanding } from "./standing.ts";

const OUTDATED = { kind: "outdated" } as const;

export class SqliteCalls implements CallStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
  ) {}

  admit(admission: Admission): Promise<AdmissionVerdict> {
    return this.commits.run((transaction) => this.#admit(transaction, admission), admission.durable);
  }

  #admit(
    transaction: Transaction,
    { grants, charges, flow, plan, once, record }: Admission,
  ): AdmissionVerdict {
    const { database } = this;
    const { nowMs, ledger } = transaction;
    for (const grant of grants) if (!this.#isAsSeen(transaction, grant)) return OUTDATED;
    if ((plan && !isNextRevision(database, plan)) || (once && recallReply(database, once.key, nowMs)))
      return OUTDATED;
    if (flow?.accepts) {
      const held = flow.holders.flatMap((holder) => heldBy(database, transaction, holder));
      if (held.some(({ label }) => !flow.accepts?.includes(label))) return { kind: "labelled", held };
    }
    const shortfall = ledger.findShortfall(charges);
    if (shortfall) return { kind: "over_limit", shortfall };

    ledger.reserve(charges);
    if (flow?.adds.length) addLabels(database, transaction, flow.holders.at(-1) as string, flow.adds);
    if (plan) writePlan(database, plan);
    claimReply(database, once, nowMs);
    transaction.records.push(record);
    return { kind: "admitted", atMs: nowMs };
  }

  #isAsSeen({ standings }: Transaction, { id, revokedServers }: SeenGrant): boolean {
    let standing = standings.get(id);
    if (!standing) {
      standing = readStanding(this.database, id);
      standings.set(id, standing);
    }
    return !standing.ended && standing.revokedServers.length === revokedServers;
  }

  settle({ release, plan, once, record }: Settlement): Promise<void> {
    // No sync: if this is lost, the call stays charged and its outcome unknown, which is the safe side.
    return this.commits.run((transaction) => {
      if (release) transaction.ledger.release(release.charges, release.atMs);
      if (plan) writePlan(this.database, plan);
      if (once) (release ? freeKey : writeReply)(this.database, once);
      transaction.records.push(record);
    }, false);
  }

  keep(entry: Once, lifeMs?: number): Promise<void> {
    return this.commits.run(({ nowMs }) => putReply(this.database, entry, nowMs, lifeMs), false);
  }

  async labels(holders: string[]): Promise<HeldLabel[]> {
    return holders.flatMap((holder) => readLabels(this.database, holder));
  }

  findShortfall(charges: Charge[]): Promise<Shortfall | undefined> {
    return this.commits.run(({ ledger }) => ledger.findShortfall(charges), false);
  }

  usage(prefix: string): Promise<Map<string, bigint>> {
    return this.commits.run(({ nowMs }) => readUsage(this.database, prefix, nowMs), false);
  }
}
