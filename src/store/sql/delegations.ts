import { type Grant, lineageOf } from "../../model/grant.ts";
import type { JournalRecord } from "../../model/records.ts";
import type { Artifact, Delegation, DelegationStore, DelegationVerdict } from "../store.ts";
import { isSuperseded } from "./apply.ts";
import type { Engine } from "./engine.ts";
import { insertGrant } from "./insert-grant.ts";
import { ADD_LABEL, labelRow } from "./labels.ts";
import { claimReply } from "./replies.ts";
import { below, countLive, endGrants, exceptApprovals, readStanding } from "./standing.ts";

export class SqlDelegations implements DelegationStore {
  constructor(private readonly engine: Engine) {}

  delegate({ parent, grant, scope, mostLive, once, record }: Delegation): Promise<DelegationVerdict> {
    return this.engine.transact(grant.run, async (transaction): Promise<DelegationVerdict> => {
      if (await isSuperseded(transaction, grant.policy)) return { kind: "superseded" };
      const { ended, revokedServers } = await readStanding(transaction, parent);
      if (ended) return { kind: "parent_ended", why: ended };
      if ((await countLive(transaction, exceptApprovals(below(`${grant.run}/`)))) > mostLive)
        return { kind: "too_many" };
      if (!(await claimReply(transaction, once))) return { kind: "overtaken" };
      transaction.records.push(record);
      return { kind: "issued", standing: await insertGrant(transaction, grant, scope, revokedServers) };
    });
  }

  finish(grant: Grant, { labels, content }: Artifact, record: JournalRecord): Promise<boolean> {
    return this.engine.transact(grant.run, async (transaction) => {
      if ((await readStanding(transaction, grant.id)).ended) return false;
      await transaction.run(
        "INSERT INTO artifacts VALUES (?, ?, ?)",
        grant.id,
        JSON.stringify(labels),
        content,
      );
      await endGrants(transaction, below(lineageOf(grant)), "its sub-agent has returned its artifact");
      transaction.records.push(record);
      return true;
    });
  }

  async artifact(grant: string): Promise<Artifact | undefined> {
    const row = await this.engine.get<{ labels: string; content: string }>(
      "SELECT * FROM artifacts WHERE grant_id = ?",
      grant,
    );
    return row && { labels: JSON.parse(row.labels), content: row.content };
  }

  handOver(holder: string, { labels }: Artifact, record: JournalRecord): Promise<void> {
    return this.engine.transact(record.run ?? holder, async (transaction) => {
      for (const label of labels) await transaction.run(ADD_LABEL, ...labelRow(holder, label));
      transaction.records.push(record);
    });
  }
}
