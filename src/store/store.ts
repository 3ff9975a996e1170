/**
 * What Remit needs from a database. Each method is a whole operation, given as data: one transaction.
 * A change and its record commit together or not at all.
 */

import type { JWK } from "jose";
import type { Grant, Revocation, RevocationTarget, Run, SealedScope, Standing } from "../model/grant.ts";
import type { HeldLabel } from "../model/labels.ts";
import type { Charge, Shortfall } from "../model/meters.ts";
import type { Plan } from "../model/plan.ts";
import type { Block, ChainHead, JournalFilter, JournalRecord } from "../model/records.ts";

export interface Store {
  readonly grants: GrantStore;
  readonly calls: CallStore;
  readonly plans: PlanStore;
  readonly delegations: DelegationStore;
  readonly approvers: ApproverStore;
  readonly outbox: OutboxStore;
  readonly journal: JournalStore;
  readonly keys: KeyStore;
  readonly credentials: CredentialStore;
  readonly settings: SettingStore;
  readonly retention: RetentionStore;
  /** Whether this process is to do the upkeep that one node does for all, about every `everyMs`. */
  takeTurn(everyMs: number): Promise<boolean>;
  /**
   * Keeps a version of the configuration, marks it as applied, and ends the live grants that it does not cover.
   * Returns how many, or undefined if it was already applied.
   */
  apply(application: Application): Promise<number | undefined>;
  /** Deletes what has outlived its use. */
  prune(): Promise<void>;
  close(): Promise<void>;
}

/** The store cannot be reached or written. Whatever needed it is refused. */
export class StoreError extends Error {}

/** The master key is missing, malformed, or not the store's. */
export class MasterKeyError extends StoreError {
  constructor(
    message: string,
    readonly fix: string,
  ) {
    super(message);
  }
}

/** Claims an idempotency key in the same transaction as the work that it stands for. */
export interface Once {
  key: string;
  /** A hash of the request, which a retry must repeat. */
  fingerprint: string;
  reply: string;
}

export interface Issue {
  /** The run as it will be. */
  run: Run;
  grant: Grant;
  scope: SealedScope;
  /** The run's current grant, which ends. Absent for a new run. */
  replaces?: string;
  /** A renewal leaves sub-agents to finish. */
  keepsChildren?: boolean;
  once?: Once;
  record: JournalRecord;
}

export type IssueVerdict =
  | { kind: "issued"; standing: Standing }
  | { kind: "revoked"; by: RevocationTarget }
  | { kind: "run_ended" }
  /** The grant's version of the configuration is not the applied one. */
  | { kind: "superseded" }
  /** Another request changed the run, or claimed the idempotency key, first. */
  | { kind: "overtaken" };

export interface GrantStore {
  issue(issue: Issue): Promise<IssueVerdict>;
  run(id: string): Promise<Run | undefined>;
  /** The hosted runs that have not ended, or the one with this key. */
  hostedRuns(key?: string): Promise<Run[]>;
  grant(id: string): Promise<Grant | undefined>;
  scopeText(hash: string): Promise<string | undefined>;
  standing(grant: string): Promise<Standing>;
  end(grant: Grant, why: string): Promise<void>;
  endRun(id: string, record: JournalRecord): Promise<void>;
  /**
   * Ends the target's live grants and bars new ones. Returns how many it touched, or undefined, with nothing
   * done, if the target is not `declared` and no recent grant names it.
   */
  revoke(target: RevocationTarget, declared: boolean, record: JournalRecord): Promise<number | undefined>;
  /** False if the target was not revoked. */
  restore(target: RevocationTarget, record: JournalRecord): Promise<boolean>;
  revocations(): Promise<Revocation[]>;
  /** The ids of a type that the run's discovery tools have shown. */
  found(run: string, type: string): Promise<string[]>;
  noteFound(run: string, type: string, ids: string[]): Promise<void>;
  recall(key: string): Promise<Once | undefined>;
}

/** A grant as the caller last saw it: live, and without this many of its servers. That list only grows. */
export interface SeenGrant {
  id: string;
  revokedServers: number;
}

export interface FlowCheck {
  /** Whose labels count. `adds` go to the last. */
  holders: string[];
  /** Any other label stops the call. Absent if none can. */
  accepts?: string[];
  adds: HeldLabel[];
}

export interface Admission {
  /** The step's grant, and any that an approval issued. */
  grants: SeenGrant[];
  charges: Charge[];
  flow?: FlowCheck;
  /** Spends an approval. */
  plan?: Plan;
  once?: Once;
  /** The commit must reach the disk, not only survive the process. */
  durable: boolean;
  record: JournalRecord;
}

export type AdmissionVerdict =
  | { kind: "admitted"; atMs: number }
  /** A grant, the plan or the idempotency key is not as the caller last saw it. */
  | { kind: "outdated" }
  | { kind: "labelled"; held: HeldLabel[] }
  | { kind: "over_limit"; shortfall: Shortfall };

export interface Settlement {
  /** For a call that was certainly not sent: gives back its charges, and frees its idempotency key. */
  release?: { charges: Charge[]; atMs: number };
  plan?: Plan;
  once?: Once;
  record: JournalRecord;
}

export interface CallStore {
  /** Checks that the grants are live, reserves every charge, spends the approval and writes the record, or does nothing. */
  admit(admission: Admission): Promise<AdmissionVerdict>;
  settle(settlement: Settlement): Promise<void>;
  /** Stores what `recall` is to find under the key, for a day unless `lifeMs` says otherwise. */
  keep(entry: Once, lifeMs?: number): Promise<void>;
  /** True for one caller only, until `lifeMs` has passed. */
  claim(key: string, lifeMs: number): Promise<boolean>;
  labels(holders: string[]): Promise<HeldLabel[]>;
  /** Whether the charges would fit now. It reserves nothing. */
  findShortfall(charges: Charge[]): Promise<Shortfall | undefined>;
  /** What is used now on each meter whose name starts so. */
  usage(prefix: string): Promise<Map<string, bigint>>;
}

export interface Delegation {
  parent: string;
  grant: Grant;
  scope: SealedScope;
  /** How many live sub-agents the run may have. */
  mostLive: number;
  once?: Once;
  record: JournalRecord;
}

export type DelegationVerdict =
  | { kind: "issued"; standing: Standing }
  | { kind: "parent_ended"; why: string }
  | { kind: "too_many" | "overtaken" | "superseded" };

export interface Artifact {
  content: string;
  labels: HeldLabel[];
}

export interface DelegationStore {
  delegate(delegation: Delegation): Promise<DelegationVerdict>;
  /** Keeps the artifact, and ends the grant with all below it. False if it had already ended. */
  finish(grant: Grant, artifact: Artifact, record: JournalRecord): Promise<boolean>;
  artifact(grant: string): Promise<Artifact | undefined>;
  /** Adds the artifact's labels to those of `holder`. */
  handOver(holder: string, artifact: Artifact, record: JournalRecord): Promise<void>;
}

export interface Notice {
  id: string;
  /** A name under `notify`. */
  target: string;
  body: string;
}

export interface PlanChange {
  /** Revision 1 of a new plan, or the one after the stored revision. */
  plan: Plan;
  /** For a new plan: the latest plan for the same call, and how many its run may have open. */
  opening?: { after: string | undefined; mostOpen: number };
  issues?: { grant: Grant; scope: SealedScope }[];
  records: JournalRecord[];
  notices: Notice[];
}

export type PlanVerdict =
  { kind: "saved" | "overtaken" | "too_many" | "run_ended" } | { kind: "revoked"; by: RevocationTarget };

export interface PlanStore {
  save(change: PlanChange): Promise<PlanVerdict>;
  find(id: string): Promise<Plan | undefined>;
  latest(callKey: string): Promise<Plan | undefined>;
  /** The plans of a run whose standing approval of a tool is still live. */
  standing(run: string, tool?: string): Promise<Plan[]>;
  /** Oldest first. */
  list(filter: { run?: string; open: boolean }): Promise<Plan[]>;
}

export interface ApproverKey {
  /** The public key's RFC 7638 thumbprint. */
  id: string;
  user: string;
  publicJwk: JWK;
  /** The private key, as a JWE under its owner's passphrase. Erased when the key is replaced. */
  sealed?: string;
}

export interface ApproverStore {
  current(user: string): Promise<ApproverKey | undefined>;
  /** Replaced keys too, which still verify what they signed. */
  all(): Promise<ApproverKey[]>;
  /** False if the user's current key is not `replaces`. */
  enrol(key: ApproverKey, replaces: string | undefined, record: JournalRecord): Promise<boolean>;
}

export interface OutboxStore {
  /** Adds notices, with the record of what they announce. */
  post(notices: Notice[], record: JournalRecord): Promise<void>;
  /** Notices that are due. Nobody else gets them for `leaseMs`. */
  claim(targets: string[], leaseMs: number): Promise<(Notice & { attempts: number })[]>;
  /** Removes the notice or, with `retryInMs`, keeps it for another attempt. */
  finish(id: string, retryInMs?: number): Promise<void>;
}

export interface Heads {
  /** The last block that `heads` accounts for, where blocks are numbered as they commit. */
  through?: number;
  heads: Record<string, ChainHead>;
}

export interface JournalStore {
  append(record: JournalRecord): Promise<void>;
  /** Rides on the next commit, which is a few milliseconds away at most. */
  appendSoon(record: JournalRecord): void;
  /** In order, every block that holds a match, and perhaps others. */
  blocks(filter: JournalFilter): AsyncIterable<Block>;
  /** The head of the root chain and of each chain that grew since the last checkpoint, if any did. */
  unsignedHeads(): Promise<Heads | undefined>;
  addCheckpoint(heads: Heads, signed: string): Promise<void>;
  /** Kept apart from the journal, so that cutting off the journal's end does not remove it. */
  lastCheckpoint(): Promise<string | undefined>;
}

export interface RetentionStore {
  /** The journal's newest block, or 0. */
  lastBlock(): Promise<number>;
  dropBlocks(through: number): Promise<void>;
  /** With their grants, plans, labels, meters, artifacts and found objects. Returns how many runs went. */
  dropRuns(endedBeforeMs: number): Promise<number>;
}

export interface StoredKey {
  id: string;
  publicJwk: JWK;
  /** The private half, sealed. Erased when the key is retired. */
  sealed?: string;
  retiredAt?: number;
  compromised: boolean;
}

export interface Rotation {
  key: StoredKey;
  /** Voids every earlier key, and ends every live grant. */
  compromised: boolean;
  once?: Once;
  record: JournalRecord;
}

export interface KeyStore {
  all(): Promise<StoredKey[]>;
  find(id: string): Promise<StoredKey | undefined>;
  current(): Promise<StoredKey | undefined>;
  addFirst(key: StoredKey): Promise<void>;
  /** False if the idempotency key was already claimed. */
  rotate(rotation: Rotation): Promise<boolean>;
}

/** Each server's login, encrypted. */
export interface CredentialStore {
  find(server: string): Promise<string | undefined>;
  save(server: string, sealed: string): Promise<void>;
  /** False, with nothing done, if what is stored is no longer `seen`. */
  replace(server: string, seen: string, sealed: string): Promise<boolean>;
  /** False if there was none. */
  remove(server: string): Promise<boolean>;
}

export interface Application {
  version: string;
  content: string;
  /** Whether a live grant may go on. It does no I/O. */
  covers(grant: Grant, run: Run, scopeText: string): boolean;
  /** Why the others end. */
  why: string;
  record: Extract<JournalRecord, { kind: "policy" }>;
}

export type SettingName =
  "pins" | "hash_key" | "applied" | "data_keys" | "archive_cut" | "exported_at" | "closed";

export interface SettingStore {
  get(name: SettingName): Promise<string | undefined>;
  set(name: SettingName, value: string): Promise<void>;
  /** Returns the stored value, which is `value` only if there was none. */
  setOnce(name: SettingName, value: string): Promise<string>;
  /** False, with nothing done, if what is stored is no longer `seen`. */
  replace(
    name: SettingName,
    seen: string | undefined,
    value: string,
    record: JournalRecord,
  ): Promise<boolean>;
  /** Keeps a version of the configuration, and writes the record unless it is already the current one. */
  registerPolicy(version: string, content: string, record: JournalRecord): Promise<void>;
  policy(version: string): Promise<string | undefined>;
}
