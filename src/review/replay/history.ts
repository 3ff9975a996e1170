/** The journal as a stream of grants and calls, in memory that does not grow with it. */
import { LRUCache } from "lru-cache";
import { ConfigError } from "../../config/problems.ts";
import { readVersion } from "../../deployment/applied.ts";
import { archivedThrough, blocksAfter } from "../../journal/cut.ts";
import { recordsIn } from "../../journal/query.ts";
import type { Grant, Inputs } from "../../model/grant.ts";
import type { CallRecord, JournalRecord } from "../../model/records.ts";
import type { Policy } from "../../policy/policy.ts";
import { type Store, StoreError } from "../../store/store.ts";
import { offlinePolicy } from "../offline.ts";

/** A run that is silent while this many others act is forgotten, and is partial if it goes on. */
export const MOST_RUNS = 5000;

export interface PastRun {
  /** Its start was not read, so its counts may be too low. */
  isPartial: boolean;
  holdsLabels: boolean;
  /** From each step that it left, the steps that it went to. */
  moves: Map<string, Set<string>>;
  start?: string;
  step?: string;
  inputs?: Promise<Inputs | undefined>;
}

export interface PastGrant {
  grant: Grant;
  run: PastRun;
  /** What lifetimes count from: for a sub-agent, the issue of its step's grant. */
  issuedAt: number;
  /** The configuration that issued it, if that still loads. */
  version: Policy | undefined;
}

export interface PastCall extends PastGrant {
  record: CallRecord;
  timeMs: number;
}

export interface Reader {
  /** Tools were handed out under the grant: by its issue, or in a token for a tool's own service. */
  granted?(past: PastGrant, record: Extract<JournalRecord, { kind: "grant" | "exchange" }>): void;
  called(call: PastCall): Promise<void> | void;
  /** The call was admitted and never sent, so its charges were given back. */
  unsent(decision: string): void;
}

export interface Extent {
  records: number;
  calls: number;
  /** Calls whose grant an archiving has deleted. */
  orphans: number;
  firstMs?: number;
  lastMs?: number;
}

export interface HistoryOptions {
  /** What the relative paths of past configurations start from. */
  folder: string;
  sinceMs?: number;
  /** Hears how much of one reading is done, from 0 to 1. */
  progress?(done: number): void;
}

export class History {
  readonly #versions = new LRUCache<string, { policy?: Policy }>({ max: 16 });

  private constructor(
    private readonly store: Store,
    private readonly options: HistoryOptions,
    private readonly afterSeq: number,
    private readonly lastSeq: number,
  ) {}

  /** Every reading ends where the journal ends now, however it grows. */
  static async open(store: Store, options: HistoryOptions): Promise<History> {
    return new History(store, options, await archivedThrough(store), await store.retention.lastBlock());
  }

  async read(reader: Reader): Promise<Extent> {
    const { sinceMs = 0, progress } = this.options;
    const extent: Extent = { records: 0, calls: 0, orphans: 0 };
    const runs = new LRUCache<string, PastRun>({ max: MOST_RUNS });
    const grants = new LRUCache<string, Omit<PastGrant, "run">>({ max: MOST_RUNS });
    const recall = async (id: string): Promise<PastGrant | undefined> => {
      const known = grants.get(id) ?? (await this.#load(id));
      if (!known) return undefined;
      grants.set(id, known);
      const { grant, issuedAt, version } = known;
      const run = runs.get(grant.run) ?? { isPartial: true, holdsLabels: false, moves: new Map() };
      runs.set(grant.run, run);
      return { grant, issuedAt, version, run };
    };

    let firstSeq: number | undefined;
    for await (const block of blocksAfter(this.store, this.afterSeq)({ sinceMs })) {
      const { seq, timeMs } = block;
      if (seq > this.lastSeq) break;
      if (timeMs < sinceMs) continue;
      firstSeq ??= seq;
      progress?.((seq - firstSeq) / (this.lastSeq - firstSeq + 1));
      for (const record of recordsIn(block)) {
        extent.records++;
        if (record.kind === "run_ended") runs.delete(record.run ?? "");
        if (record.kind === "outcome" && record.outcome === "not_sent") reader.unsent(record.decision);
        if (record.grant === undefined) continue;
        if (record.kind === "grant" || record.kind === "exchange") {
          const past = await recall(record.grant);
          if (!past || past.grant.approval) continue;
          if (record.kind === "grant" && !past.grant.delegation) move(past.run, record.step, record.cause);
          reader.granted?.(past, record);
        } else if (record.kind === "call") {
          extent.calls++;
          extent.firstMs ??= timeMs;
          extent.lastMs = timeMs;
          const past = await recall(record.grant);
          if (past) await reader.called({ ...past, record, timeMs });
          else extent.orphans++;
          if (past && record.labels) past.run.holdsLabels = true;
        }
      }
    }
    progress?.(1);
    return extent;
  }

  /** An input is set once, so a run's last inputs hold for all of its calls. */
  inputsOf({ run, grant }: PastGrant): Promise<Inputs | undefined> {
    run.inputs ??= this.store.grants.run(grant.run).then((stored) => stored?.inputs);
    return run.inputs;
  }

  async #load(id: string): Promise<Omit<PastGrant, "run"> | undefined> {
    const grant = await this.store.grants.grant(id);
    if (!grant) return undefined;
    const root = grant.delegation && (await this.store.grants.grant(grant.delegation.root));
    return { grant, issuedAt: (root ?? grant).issuedAt, version: await this.#version(grant.policy) };
  }

  async #version(id: string): Promise<Policy | undefined> {
    let entry = this.#versions.get(id);
    if (entry) return entry.policy;
    try {
      const { config, pins } = await readVersion(this.store.settings, id, this.options.folder);
      entry = { policy: offlinePolicy(config, pins) };
    } catch (error) {
      if (!(error instanceof ConfigError || error instanceof StoreError)) throw error;
      entry = {};
    }
    this.#versions.set(id, entry);
    return entry.policy;
  }
}

function move(run: PastRun, step: string, cause: string): void {
  if (cause === "start") Object.assign(run, { isPartial: false, start: step });
  if (run.step !== undefined && run.step !== step)
    run.moves.set(run.step, (run.moves.get(run.step) ?? new Set<string>()).add(step));
  run.step = step;
}
