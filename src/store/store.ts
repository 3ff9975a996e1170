/**
 * What Remit needs from a database. Each method is a whole operation, given as data: one transaction,
 * which a remote store can make in one round trip. A change and its record commit together or not at all.
 */
import type { JWK } from "jose";
import type { Grant, Revocation, RevocationTarget, Run, SealedScope, Standing } from "../model/grant.ts";
import type { Charge, Shortfall } from "../model/meters.ts";
import type { Block, ChainHead, JournalFilter, JournalRecord } from "../model/records.ts";

export interface Store {
  readonly grants: GrantStore;
  readonly calls: CallStore;
  readonly journal: JournalStore;
  readonly keys: KeyStore;
  readonly settings: SettingStore;
  close(): Promise<void>;
}

/** The store cannot be reached or written. Whatever needed it is refused. */
export class StoreError extends Error {}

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
  once?: Once;
  record: JournalRecord;
}

export type IssueVerdict =
  | { kind: "issued"; standing: Standing }
  | { kind: "revoked"; by: RevocationTarget }
  | { kind: "run_ended" }
  /** Another request changed the run, or claimed the idempotency key, first. */
  | { kind: "overtaken" };

export interface GrantStore {
  issue(issue: Issue): Promise<IssueVerdict>;
  run(id: string): Promise<Run | undefined>;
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
  recall(key: string): Promise<Once | undefined>;
}

export interface Admission {
  grant: string;
  /** How many of the grant's servers the caller knows to be revoked. The list only grows. */
  revokedServers: number;
  charges: Charge[];
  /** The commit must reach the disk, not only survive the process. */
  durable: boolean;
  record: JournalRecord;
}

export type AdmissionVerdict =
  | { kind: "admitted"; atMs: number }
  /** The grant has ended, or has lost a server, since the caller last looked. */
  | { kind: "outdated"; standing: Standing }
  | { kind: "over_limit"; shortfall: Shortfall };

export interface CallStore {
  /** Checks that the grant is live, reserves every charge and writes the record, or does nothing. */
  admit(admission: Admission): Promise<AdmissionVerdict>;
  /** Gives back what was reserved at `atMs`, for a call that was certainly not sent. */
  release(charges: Charge[], atMs: number, record: JournalRecord): Promise<void>;
}

export interface Heads {
  /** The last block that `heads` accounts for. */
  through: number;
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
  addCheckpoint(through: number, signed: string): Promise<void>;
  /** Kept apart from the journal, so that cutting off the journal's end does not remove it. */
  lastCheckpoint(): Promise<string | undefined>;
}

export interface StoredKey {
  id: string;
  publicJwk: JWK;
  /** Erased when the key is retired. */
  privateJwk?: JWK;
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

export type SettingName = "pins" | "hash_key";

export interface SettingStore {
  get(name: SettingName): Promise<string | undefined>;
  set(name: SettingName, value: string): Promise<void>;
  /** Returns the stored value, which is `value` only if there was none. */
  setOnce(name: SettingName, value: string): Promise<string>;
  /** Keeps a version of the configuration, and writes the record unless it is already the current one. */
  registerPolicy(version: string, content: string, record: JournalRecord): Promise<void>;
  policy(version: string): Promise<string | undefined>;
}
