import pg from "pg";
import type { Standing } from "../../model/grant.ts";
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
import { claimReply, recallReply } from "../sql/replies.ts";
import type { Admission } from "../store.ts";
import { type Client, type Connections, storable } from "./connections.ts";
import { PostgresJournal } from "./journal.ts";
import { Lane } from "./lane.ts";
import { Standings } from "./standings.ts";
import { storedTerms } from "./terms.ts";

const CLOCK_EVERY_MS = 2000;

/** PostgreSQL numbers its parameters. */
export function statement(sql: string, parameters: Parameter[]): [string, Parameter[]] {
  let count = 0;
  return [
    sql.replaceAll("?", () => `$${++count}`),
    parameters.map((value) => (typeof value === "string" ? storable(value) : value)),
  ];
}

/** For statements that share a round trip, and so can have no parameters. */
function literal(text: string): string {
  return pg.escapeLiteral(storable(text));
}

export class PostgresEngine implements Engine {
  readonly journal: PostgresJournal;
  readonly unlessLocked = "FOR UPDATE SKIP LOCKED";
  readonly #lane: Lane;
  readonly #standings: Standings;
  /** Transactions that overlap write to different chains, so that none waits for another's hash. */
  readonly #idleChains: string[] = [];
  readonly #clockTimer = setInterval(() => this.readClock().catch(() => {}), CLOCK_EVERY_MS).unref();

  constructor(private readonly connections: Connections) {
    this.#lane = new Lane(connections);
    this.#standings = new Standings(connections);
    this.journal = new PostgresJournal(this, connections, this.#lane);
  }

  now(): number {
    return now();
  }

  async readClock(): Promise<void> {
    const askedAt = performance.now();
    followStoreClock(((await this.get("SELECT remit_now() AS ms")) as { ms: number }).ms, askedAt);
  }

  standing(grant: string): Promise<Standing> {
    return this.#standings.of(grant);
  }

  async takeTurn(everyMs: number): Promise<boolean> {
    const turn = { key: "upkeep", fingerprint: "", reply: "" };
    if (await recallReply(this, turn.key, now())) return false;
    // A little short, so that a node on its own finds its last turn over.
    return this.transact(turn.key, (transaction) => claimReply(transaction, turn, 0.9 * everyMs), false);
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
    const names = lock === EVERYTHING ? "NULL" : `ARRAY[${literal(lock)}]`;
    let chain: string | undefined;
    let append = "";
    try {
      return await this.connections.inTransaction(
        `SELECT remit_lock(${names}, ${durable}) AS ms`,
        async (client, [opened]) => {
          const transaction = transactionOn(client, opened?.ms);
          const result = await operation(transaction);
          const { nowMs, records } = transaction;
          if (records.length === 0) return result;
          chain = this.#idleChains.pop() ?? newId("chn");
          const lines = literal(records.map(stringifyJson).join("\n"));
          append = `SELECT remit_append('${chain}', ${nowMs}, ${lines}, ARRAY[${storedTerms(records).map(literal)}])`;
          return result;
        },
        () => append,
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
