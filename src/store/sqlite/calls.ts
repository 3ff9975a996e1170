import type { Charge } from "../../model/meters.ts";
import type { JournalRecord } from "../../model/records.ts";
import type { Admission, AdmissionVerdict, CallStore } from "../store.ts";
import type { Commits, Transaction } from "./commits.ts";
import type { Database } from "./database.ts";
import { readStanding } from "./standing.ts";

export class SqliteCalls implements CallStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
  ) {}

  admit(admission: Admission): Promise<AdmissionVerdict> {
    return this.commits.run((transaction) => this.#admit(transaction, admission), admission.durable);
  }

  #admit(transaction: Transaction, { grant, revokedServers, charges, record }: Admission): AdmissionVerdict {
    let standing = transaction.standings.get(grant);
    if (!standing) {
      standing = readStanding(this.database, grant);
      transaction.standings.set(grant, standing);
    }
    if (standing.ended || standing.revokedServers.length !== revokedServers)
      return { kind: "outdated", standing };
    const shortfall = transaction.ledger.findShortfall(charges);
    if (shortfall) return { kind: "over_limit", shortfall };

    transaction.ledger.reserve(charges);
    transaction.records.push(record);
    return { kind: "admitted", atMs: transaction.nowMs };
  }

  release(charges: Charge[], atMs: number, record: JournalRecord): Promise<void> {
    return this.commits.run((transaction) => {
      transaction.ledger.release(charges, atMs);
      transaction.records.push(record);
    }, false);
  }
}
