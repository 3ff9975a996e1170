/**
 * What a database must supply. Everything else in this folder is written once, in SQL that SQLite and PostgreSQL
 * both understand. Only admission and the journal's tables, which every call touches, are each engine's own.
 */
import type { Standing } from "../../model/grant.ts";
import type { Charge } from "../../model/meters.ts";
import type { JournalRecord } from "../../model/records.ts";
import type { Admission, JournalStore } from "../store.ts";

export type Parameter = string | number | null;

/** Parameters are written `?`. */
export interface Sql {
  get<Row>(sql: string, ...parameters: Parameter[]): Promise<Row | undefined>;
  all<Row>(sql: string, ...parameters: Parameter[]): Promise<Row[]>;
}

/** An operation in one awaits nothing but the transaction's own methods. */
export interface Transaction extends Sql {
  readonly nowMs: number;
  /** Written to the journal with the commit. */
  readonly records: JournalRecord[];
  /** Returns how many rows it changed. */
  run(sql: string, ...parameters: Parameter[]): Promise<number>;
  release(charges: Charge[], reservedAtMs: number): Promise<void>;
}

/** Waits for every other transaction, and holds off all new ones. */
export const EVERYTHING = Symbol("everything");

/** Transactions with the same lock take turns. An admission holds the lock of its run, which is the run's id. */
export type Lock = string | typeof EVERYTHING;

export type Ruling = { kind: "admitted"; atMs: number } | { kind: "outdated" | "labelled" | "over_limit" };

export interface Engine extends Sql {
  readonly journal: JournalStore;
  /** Ends a SELECT, which then leaves out the rows that another transaction is changing. */
  readonly unlessLocked: string;
  now(): number;
  standing(grant: string): Promise<Standing>;
  takeTurn(everyMs: number): Promise<boolean>;
  transact<Result>(
    lock: Lock,
    operation: (transaction: Transaction) => Promise<Result>,
    durable?: boolean,
  ): Promise<Result>;
  admit(admission: Admission): Promise<Ruling>;
  close(): Promise<void>;
}

export function placeholders(values: unknown[]): string {
  return values.map(() => "?").join(", ");
}
