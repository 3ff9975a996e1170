/** Notices a run that calls far faster than its agent's runs do, or that is refused again and again. */
import { LRUCache } from "lru-cache";
import { revoke } from "../broker/revocations.ts";
import type { ConfigSpec } from "../config/schema.ts";
import type { AnomaliesSpec } from "../config/screen-schema.ts";
import type { Grant } from "../model/grant.ts";
import { newId } from "../model/ids.ts";
import { stringifyJson } from "../model/json.ts";
import type { AnomalyRecord } from "../model/records.ts";
import { Refusal, type RefusalCode } from "../model/refusal.ts";
import { messageOf } from "../model/text.ts";
import { describeDuration, HOUR_MS, MINUTE_MS, rfc3339 } from "../model/time.ts";
import { now } from "../store/clock.ts";
import type { Store } from "../store/store.ts";
import type { Reply } from "../upstreams/caller.ts";
import { keepHistory, mostCalls, readHistory, withMinute } from "./anomalies-history.ts";

/** Those that the caller brought about. Waiting for a person, an old token or an outage counts for nothing. */
const COUNTED = new Set<RefusalCode>([
  "tool_not_granted",
  "invalid_arguments",
  "argument_not_allowed",
  "query_not_allowed",
  "policy_denied",
  "budget_exceeded",
  "flow_denied",
  "approval_rejected",
  "destination_not_allowed",
]);

const MOST_RUNS = 50_000;
const QUIET_MS = HOUR_MS;

/** One run's calls in this minute. */
interface Tally {
  agent: string;
  calls: number;
  alarmAt: number;
}

export class Anomalies {
  /** It ends each minute, so that counting a call needs no clock. */
  readonly #timer = setInterval(() => void this.#endMinute(), MINUTE_MS).unref();
  #tallies = new Map<string, Tally>();
  /** By agent. */
  readonly #mostCalls = new Map<string, number>();
  /** By run, the times of its recent refusals. */
  readonly #refusals = new LRUCache<string, number[]>({
    maxSize: 20 * MOST_RUNS,
    sizeCalculation: (times) => Math.max(times.length, 20),
  });
  /** By run and kind, the time of the last alarm. */
  readonly #raised = new LRUCache<string, number>({ maxSize: MOST_RUNS, sizeCalculation: () => 1 });

  constructor(
    private readonly store: Store,
    private readonly spec: Pick<ConfigSpec, "agents" | "notify">,
    private readonly log: (line: string) => void,
  ) {}

  async load(): Promise<void> {
    for (const [agent, { anomalies }] of Object.entries(this.spec.agents))
      this.#mostCalls.set(agent, mostCalls(await readHistory(this.store, agent), anomalies.burst));
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#endMinute();
  }

  /** Counts a call that has ended. Returns a promise, which never rejects, only where it may raise an alarm. */
  observe(grant: Grant, ending: Reply | Refusal): Promise<void> | undefined {
    if (ending instanceof Refusal) return COUNTED.has(ending.code) ? this.#countRefusal(grant) : undefined;
    const tally = this.#tallies.get(grant.run) ?? this.#newTally(grant);
    if (++tally.calls <= tally.alarmAt) return undefined;
    const most = this.#mostCalls.get(grant.agent) ?? Infinity;
    // A run that is restored within the minute starts afresh.
    tally.alarmAt = tally.calls + most;
    return this.#raise(grant, "burst", `more than ${most} calls in a minute`);
  }

  #newTally({ run, agent }: Grant): Tally {
    const tally = { agent, calls: 0, alarmAt: this.#mostCalls.get(agent) ?? Infinity };
    if (this.#tallies.size < MOST_RUNS) this.#tallies.set(run, tally);
    return tally;
  }

  #countRefusal(grant: Grant): Promise<void> | undefined {
    const { count, within } = this.#specOf(grant.agent).refusals;
    const nowMs = now();
    if (this.#isQuiet(grant, "refusals")) return undefined;
    const times = [...(this.#refusals.get(grant.run) ?? []).filter((atMs) => atMs > nowMs - within), nowMs];
    this.#refusals.set(grant.run, times.length < count ? times : []);
    if (times.length < count) return undefined;
    return this.#raise(grant, "refusals", `${count} refusals within ${describeDuration(within)}`);
  }

  #isQuiet(grant: Grant, anomaly: keyof AnomaliesSpec): boolean {
    const { action } = this.#specOf(grant.agent)[anomaly];
    const raisedAt = this.#raised.get(`${grant.run} ${anomaly}`) ?? -Infinity;
    // A grant that is newer than a suspension means that the run was restored.
    return (
      action === "off" || (action === "suspend" ? grant.issuedAt <= raisedAt : now() < raisedAt + QUIET_MS)
    );
  }

  async #raise(grant: Grant, anomaly: keyof AnomaliesSpec, reason: string): Promise<void> {
    if (this.#isQuiet(grant, anomaly)) return;
    const { run, agent, user, tenant } = grant;
    const key = `${run} ${anomaly}`;
    this.#raised.set(key, now());
    const suspended = this.#specOf(agent)[anomaly].action === "suspend";
    const data = { anomaly, reason, suspended, run, agent, user, tenant };
    const record: AnomalyRecord = { kind: "anomaly", ...data, grant: grant.id };
    const body = stringifyJson({ type: `anomaly.${anomaly}`, timestamp: rfc3339(now()), data });
    const notices = Object.keys(this.spec.notify).map((target) => ({ id: newId("msg"), target, body }));
    try {
      if (suspended) await revoke(this.store, { kind: "run", id: run }, `anomaly:${anomaly}`);
      await this.store.outbox.post(notices, record);
      const sequel = suspended ? ` It is suspended until: remit restore run ${run}` : "";
      this.log(`Anomaly: the run ${run} of ${agent} for ${user} had ${reason}.${sequel}`);
    } catch (error) {
      this.#raised.delete(key);
      this.log(`The run ${run} had ${reason}, and the alarm failed: ${messageOf(error)}`);
    }
  }

  async #endMinute(): Promise<void> {
    const busiest = new Map<string, number>();
    for (const { agent, calls } of this.#tallies.values())
      busiest.set(agent, Math.max(calls, busiest.get(agent) ?? 0));
    this.#tallies = new Map();
    const learning = [...busiest].map(async ([agent, calls]) => {
      const { burst } = this.#specOf(agent);
      // Read again, since other processes add to it too.
      const history = withMinute(await readHistory(this.store, agent), calls, burst);
      this.#mostCalls.set(agent, mostCalls(history, burst));
      await keepHistory(this.store, agent, history);
    });
    await Promise.all(learning).catch((error: unknown) => this.log(messageOf(error)));
  }

  #specOf(agent: string): AnomaliesSpec {
    return (this.spec.agents[agent] as ConfigSpec["agents"][string]).anomalies;
  }
}
