import type { JsonObject } from "../model/json.ts";
import type { Limits } from "../model/limits.ts";
import { Refusal } from "../model/refusal.ts";
import { MINUTE_MS } from "../model/time.ts";
import type { Policy } from "../policy/policy.ts";
import { now } from "../store/clock.ts";
import { type Store, StoreError } from "../store/store.ts";
import type { Reply } from "../upstreams/caller.ts";
import type { Upstreams } from "../upstreams/upstreams.ts";
import type { Anomalies } from "./anomalies.ts";
import { Rejection } from "./authenticate.ts";
import type { Call, Client } from "./call.ts";
import { newCallRecord, refusalRecord } from "./call-log.ts";
import type { Capability } from "./capability.ts";
import type { Evidence } from "./evidence.ts";
import { listTools, viewOf } from "./listing.ts";
import type { Pipeline } from "./pipeline.ts";
import type { Rounds } from "./rounds.ts";
import { Shelves } from "./shelves.ts";

export interface GatewayParts {
  store: Store;
  upstreams: Upstreams;
  pipeline: Pipeline;
  anomalies: Anomalies;
  evidence: Evidence;
  limits: Limits;
  policy(): Policy;
  log(line: string): void;
}

/** What the doors call. It bounds the load, and turns a store that is down into a refusal. */
export class Gateway {
  #inFlight = 0;
  #strangers = { count: 0, untilMs: 0 };
  #quietUntilMs = 0;

  readonly shelves: Shelves;
  readonly rounds: Rounds;

  constructor(private readonly parts: GatewayParts) {
    this.shelves = new Shelves(parts.upstreams, parts.pipeline);
    this.rounds = parts.pipeline.rounds;
  }

  async call(capability: Capability, call: Call, client: Client): Promise<Reply | Refusal> {
    const { pipeline, anomalies, limits } = this.parts;
    this.#inFlight++;
    try {
      if (this.#inFlight <= limits.calls_in_flight) {
        const ending = await pipeline.call(capability, call, client);
        // Asking after a task is waiting, not working.
        const alarm = call.continues ? undefined : anomalies.observe(capability.grant, ending);
        if (alarm) await alarm;
        return ending;
      }
      const message = `more than ${limits.calls_in_flight} calls are in progress (limits.calls_in_flight).`;
      return await this.reject(
        new Rejection(new Refusal("overloaded", message, { retryAfterSeconds: 1 }), capability.grant),
        call.name,
      );
    } catch (error) {
      return this.refusalFor(error);
    } finally {
      this.#inFlight--;
    }
  }

  listTools(capability: Capability): JsonObject[] {
    return listTools(capability, this.parts.upstreams, now());
  }

  /** Changes whenever what the grant shows does. Undefined once it has ended. It records no refusal. */
  async stateOf(capability: Capability): Promise<string | undefined> {
    const { pipeline, upstreams, store } = this.parts;
    if (!(await pipeline.isLive(capability))) return undefined;
    const view = viewOf(capability, upstreams, now(), (record) => store.journal.appendSoon(record));
    return `${capability.policy.version} ${capability.scope.hash} ${view.id}`;
  }

  /** For every request but a call, which is checked as it is admitted. */
  async checkLive(capability: Capability): Promise<Refusal | undefined> {
    try {
      capability.learn(await this.parts.store.grants.standing(capability.grant.id));
      capability.checkLive(now());
      return undefined;
    } catch (error) {
      return error instanceof Refusal
        ? this.reject(new Rejection(error, capability.grant))
        : this.refusalFor(error);
    }
  }

  /** Records a request that is turned away before the pipeline. */
  async reject({ refusal, grant }: Rejection, toolName?: string): Promise<Refusal> {
    const { store, evidence, policy } = this.parts;
    const overload = grant ? undefined : this.countStranger();
    if (overload) return overload;
    const tool = toolName && (policy().catalog.byListedName.get(toolName)?.id ?? evidence.name(toolName));
    const record = refusalRecord(newCallRecord(grant, tool), refusal);
    try {
      await store.journal.append(record);
    } catch (error) {
      return this.refusalFor(error);
    }
    refusal.decision = record.decision;
    return refusal;
  }

  /** Bounds what callers without a valid token can write to the journal. Valid tokens are not affected. */
  countStranger(): Refusal | undefined {
    const most = this.parts.limits.unauthenticated_per_minute;
    const nowMs = now();
    if (nowMs >= this.#strangers.untilMs) this.#strangers = { count: 0, untilMs: nowMs + MINUTE_MS };
    if (++this.#strangers.count <= most) return undefined;
    const message = `more than ${most} requests a minute have had no valid token (limits.unauthenticated_per_minute).`;
    return new Refusal("overloaded", message, {
      retryAfterSeconds: Math.ceil((this.#strangers.untilMs - nowMs) / 1000),
    });
  }

  refusalFor(error: unknown): Refusal {
    if (!(error instanceof StoreError)) throw error;
    if (now() >= this.#quietUntilMs) this.parts.log(error.message);
    this.#quietUntilMs = now() + 1000;
    return new Refusal("store_unavailable", "Remit cannot record this call, and so did not send it.", {
      retryAfterSeconds: 1,
    });
  }
}
