/** A redirect is a request of its own: it is checked, charged to its destination and recorded before it is sent. */
import { endpointOf } from "../model/hosts.ts";
import type { Charge } from "../model/meters.ts";
import type { Outcome } from "../model/outcome.ts";
import type { CallRecord } from "../model/records.ts";
import { Refusal } from "../model/refusal.ts";
import { now } from "../store/clock.ts";
import { type Store, StoreError } from "../store/store.ts";
import { UpstreamFailure } from "../upstreams/upstream.ts";
import { newCallRecord, outcomeRecord, refusalRecord } from "./call-log.ts";
import { destinationCharges } from "./charges.ts";
import type { Dispatcher } from "./dispatch.ts";
import type { Evidence } from "./evidence.ts";
import { flowCheck } from "./flow.ts";
import { outcomeOfFailure } from "./forward.ts";
import type { Passage } from "./stages/stage.ts";
import { type Checked, Outdated } from "./ticket.ts";

const MOST_ATTEMPTS = 4;

export class Redirects {
  constructor(
    private readonly store: Store,
    private readonly dispatcher: Dispatcher,
    private readonly evidence: Evidence,
    /** Judges the call again, as one that leads to `url`. Throws a refusal. */
    private readonly recheck: (hop: Passage, first: Checked, url: string) => Promise<Checked>,
  ) {}

  async follow<Answer>(
    passage: Passage,
    first: Checked,
    url: string,
    send: () => Promise<Answer>,
  ): Promise<Answer> {
    const { record, release } = await this.#admit(passage, first, url).catch((error: unknown) => {
      throw error instanceof StoreError ? new Refusal("store_unavailable", "it cannot be recorded.") : error;
    });
    try {
      const answer = await send();
      this.store.journal.appendSoon(outcomeRecord(record, "ok", { result: {} }));
      return answer;
    } catch (error) {
      const outcome: Outcome =
        error instanceof UpstreamFailure
          ? outcomeOfFailure(error, passage.client)
          : error instanceof Refusal
            ? "not_sent"
            : "unknown";
      const ended = outcomeRecord(record, outcome, error instanceof Refusal ? error : { error: {} });
      await this.store.calls
        .settle({ release: outcome === "not_sent" ? release : undefined, record: ended })
        .catch(() => this.store.journal.appendSoon(ended));
      throw error;
    }
  }

  async #admit(passage: Passage, first: Checked, url: string): Promise<Admitted> {
    const { capability, record: parent } = passage;
    const endpoint = endpointOf(url);
    for (let attempt = 1; ; attempt++) {
      const record: CallRecord = {
        ...newCallRecord(capability.grant, first.tool.id),
        rule: parent.rule,
        visible: parent.visible,
        redirect_of: parent.decision,
        redirect_to: endpoint && this.evidence.name(`${endpoint.host}:${endpoint.port}`),
      };
      try {
        if (attempt > MOST_ATTEMPTS) throw new Refusal("overloaded", "other calls keep getting in first.");
        capability.checkLive(now());
        if (!endpoint) throw new Refusal("destination_not_allowed", "it is not a plain http or https URL.");
        const charges = destinationCharges(capability, endpoint);
        const checked = await this.recheck({ ...passage, record }, first, url);
        const flow = flowCheck(capability, checked, record, true);
        const admission = { charges, flow, durable: false };
        const atMs = await this.dispatcher.admit(capability, record, admission, checked.approvals);
        return { record, release: { charges, atMs } };
      } catch (error) {
        if (error instanceof Refusal) await this.store.journal.append(refusalRecord(record, error));
        if (!(error instanceof Outdated)) throw error;
        capability.learn(await this.store.grants.standing(capability.grant.id));
      }
    }
  }
}

interface Admitted {
  record: CallRecord;
  release: { charges: Charge[]; atMs: number };
}
