import pg from "pg";
import { newId } from "../../model/ids.ts";
import { stringifyJson } from "../../model/json.ts";
import { type Charge, leavesWindowAt, windowMsOf } from "../../model/meters.ts";
import { followStoreClock, now } from "../clock.ts";
import {
  type Engine,
  EVERYTHING,
  type Lock,
  type Parameter,
  type Ruling,
  type Transaction,
} from "../sql/engine.ts";
import type { Admission } from "../store.ts";
import type { Client, Connections } from "./connections.ts";
import { PostgresJournal } from "./journal.ts";
import { Lane } from "./lane.ts";
import { storedTerms } from "./terms.ts";

const CLOCK_EVERY_MS = 2000;

/** PostgreSQL numbers its parameters, and its text cannot hold NUL, which no stored name has either. */
function statement(sql: string, parameters: Parameter[]): [string, Parameter[]] {
  let count = 0;
  return [
    sql.replaceAll("?", () => `$${++count}`),
    parameters.map((value) => (typeof value === "string" ? value.replaceAll("\0", "\ufffd") : value)),
  ];
}

export class PostgresEngine implements Engine {
  readonly journal: PostgresJournal;
  readonly #lane: Lane;
  /** Transactions that overlap write to different chains, so that none waits for another's hash. */
  readonly #idleChains: string[] = [];
  readonly #clockTimer = setInterval(() => this.readClock().catch(() => {}), CLOCK_EVERY_MS).unref();

  constructor(private readonly connections: Connections) {
    this.#lane = new Lane(connections);
    this.journal = new PostgresJournal(this, this.#lane);
  }

  now(): number {
    return now();
  }

  async readClock(): Promise<void> {
    followStoreClock(((await this.get("SELECT remit_now() AS ms")) as { ms: number }).ms);
  }

  async get<Row>(sql: string, ...parameters: Parameter[]): Promise<Row | undefined> {
    return (await this.all<Row>(sql, ...parameters))[0];
  }

  async all<Row>(sql: string, ...parameters: Parameter[]): Promise<Row[]> {
    return (await this.connections.query(...statement(sql, parameters))).rows as Row[];
  }

  async transact<Result>(
    lock: Lock,
    operation: (transaction: Transaction) => Promise<Result>,
    durable = true,
  ): Promise<Result> {
    const names = lock === EVERYTHING ? "NULL" : `ARRAY[${pg.escapeLiteral(lock)}]`;
    let chain: string | undefined;
    try {
      return await this.connections.inTransaction(
        `SELECT remit_lock(${names}, ${durable}) AS ms`,
        async (client, [opened]) => {
          const transaction = transactionOn(client, opened?.ms);
          const result = await operation(transaction);
          const { nowMs, records } = transaction;
          if (records.length === 0) return result;
          chain = this.#idleChains.pop() ?? newId("chn");
          await client.query("SELECT remit_append($1, $2, $3, $4)", [
            chain,
            nowMs,
            records.map(stringifyJson).join("\n"),
            storedTerms(records),
          ]);
          return result;
        },
      );
    } finally {
      if (chain) this.#idleChains.push(chain);
    }
  }

  admit(admission: Admission): Promise<Ruling> {
    return this.#lane.admit(admission);
  }

  async close(): Promise<void> {
    clearInterval(this.#clockTimer);
    await this.#lane.drained();
    await this.connections.close();
  }
}

function transactionOn(client: Client, nowMs: number): Transaction {
  const query = (sql: string, parameters: Parameter[]): Promise<pg.QueryResult> =>
    client.query(...statement(sql, parameters));
  return {
    nowMs,
    records: [],
    get: async (sql, ...parameters) => (await query(sql, parameters)).rows[0],
    all: async (sql, ...parameters) => (await query(sql, parameters)).rows,
    run: async (sql, ...parameters) => (await query(sql, parameters)).rowCount ?? 0,
    release: (charges, reservedAtMs) => release(client, charges, reservedAtMs),
  };
}

async function release(client: Client, charges: Charge[], reservedAtMs: number): Promise<void> {
  await client.query("SELECT remit_hold_meters($1)", [charges.map(({ meter }) => meter).sort()]);
  for (const { meter, amount, limit } of charges) {
    const windowMs = windowMsOf(limit.span);
    const slice = "UPDATE meter_slices SET amount = amount - $2 WHERE meter = $1 AND leaves_at = $3";
    // A charge that has already left its window has nothing to give back.
    if (
      windowMs &&
      (await client.query(slice, [meter, String(amount), leavesWindowAt(windowMs, reservedAtMs)]))
        .rowCount === 0
    )
      continue;
    await client.query("UPDATE meters SET used = used - $2 WHERE meter = $1", [meter, String(amount)]);
  }
}
