import { type Grant, lineageOf } from "../../model/grant.ts";
import type { JournalRecord } from "../../model/records.ts";
import type { Artifact, Delegation, DelegationStore, DelegationVerdict } from "../store.ts";
import type { Commits } from "./commits.ts";
import type { Database } from "./database.ts";
import { insertGrant } from "./insert-grant.ts";
import { addLabels } from "./labels.ts";
import { claimReply } from "./replies.ts";
import { below, countLive, endGrants, readStanding } from "./standing.ts";

export class SqliteDelegations implements DelegationStore {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
  ) {}

  delegate({ parent, grant, scope, mostLive, once, record }: Delegation): Promise<DelegationVerdict> {
    const { database } = this;
    return this.commits.run(({ nowMs, records }): DelegationVerdict => {
      const { ended, revokedServers } = readStanding(database, parent);
      if (ended) return { kind: "parent_ended", why: ended };
      const { where, parameters } = below(`${grant.run}/`);
      if (countLive(database, { where: `${where} AND plan IS NULL`, parameters }, nowMs) > mostLive)
        return { kind: "too_many" };
      if (!claimReply(database, once, nowMs)) return { kind: "overtaken" };
      records.push(record);
      return { kind: "issued", standing: insertGrant(database, grant, scope, revokedServers) };
    });
  }

  finish(grant: Grant, artifact: Artifact, record: JournalRecord): Promise<boolean> {
    return this.commits.run((transaction) => {
      if (readStanding(this.database, grant.id).ended) return false;
      this.database.run(
        "INSERT INTO artifacts VALUES (?, ?, ?)",
        grant.id,
        JSON.stringify(artifact.labels),
        artifact.content,
      );
      endGrants(
        this.database,
        transaction,
        below(lineageOf(grant)),
        "its sub-agent has returned its artifact",
      );
      transaction.records.push(record);
      return true;
    });
  }

  async artifact(grant: string): Promise<Artifact | undefined> {
    const row = this.database.get<{ labels: string; content: string }>(
      "SELECT * FROM artifacts WHERE grant_id = ?",
      grant,
    );
    return row && { labels: JSON.parse(row.labels), content: row.content };
  }

  handOver(holder: string, { labels }: Artifact, record: JournalRecord): Promise<void> {
    return this.commits.run((transaction) => {
      addLabels(this.database, transaction, holder, labels);
      transaction.records.push(record);
    });
  }
}
