import type { HeldLabel } from "../../model/labels.ts";
import type { Charge, Shortfall } from "../../model/meters.ts";
import type { Admission, AdmissionVerdict, CallStore, Once, Settlement } from "../store.ts";
import type { Engine, Ruling } from "./engine.ts";
import { READ_LABELS } from "./labels.ts";
import { readShortfall, readUsage } from "./meters.ts";
import { planRow, WRITE_PLAN } from "./plans.ts";
import { claimReply, PUT_REPLY, replyRow } from "./replies.ts";

export class SqlCalls implements CallStore {
  constructor(private readonly engine: Engine) {}

  admit(admission: Admission): Promise<AdmissionVerdict> {
    return this.engine
      .admit(admission)
      .then((ruling) => (ruling.kind === "admitted" ? ruling : this.#explain(ruling, admission)));
  }

  /** The details of a refusal are read afterwards, so that no other call waits for them. */
  async #explain({ kind }: Ruling, { flow, charges }: Admission): Promise<AdmissionVerdict> {
    if (kind === "labelled") return { kind, held: await this.labels(flow?.holders ?? []) };
    const shortfall = kind === "over_limit" ? await this.findShortfall(charges) : undefined;
    return shortfall ? { kind: "over_limit", shortfall } : { kind: "outdated" };
  }

  settle({ release, plan, once, record }: Settlement): Promise<void> {
    // No sync: if this is lost, the call stays charged and its outcome unknown, which is the safe side.
    return this.engine.transact(
      record.run ?? "",
      async (transaction) => {
        if (release) await transaction.release(release.charges, release.atMs);
        if (plan) await transaction.run(WRITE_PLAN, ...planRow(plan));
        if (once && release) await transaction.run("DELETE FROM replies WHERE key = ?", once.key);
        else if (once)
          await transaction.run("UPDATE replies SET reply = ? WHERE key = ?", once.reply, once.key);
        transaction.records.push(record);
      },
      false,
    );
  }

  claim(key: string, lifeMs: number): Promise<boolean> {
    const once = { key, fingerprint: "", reply: "" };
    return this.engine.transact(key, (transaction) => claimReply(transaction, once, lifeMs), false);
  }

  async keep(entry: Once, lifeMs?: number): Promise<void> {
    await this.engine.transact(
      entry.key,
      (transaction) => transaction.run(PUT_REPLY, ...replyRow(entry, transaction.nowMs, lifeMs)),
      false,
    );
  }

  async labels(holders: string[]): Promise<HeldLabel[]> {
    return (
      await Promise.all(holders.map((holder) => this.engine.all<HeldLabel>(READ_LABELS, holder)))
    ).flat();
  }

  findShortfall(charges: Charge[]): Promise<Shortfall | undefined> {
    return readShortfall(this.engine, charges, this.engine.now());
  }

  usage(prefix: string): Promise<Map<string, bigint>> {
    return readUsage(this.engine, prefix, this.engine.now());
  }
}
