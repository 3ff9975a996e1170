import { newId } from "../../model/ids.ts";
import { stringifyJson } from "../../model/json.ts";
import { windowMsOf } from "../../model/meters.ts";
import type { JournalRecord } from "../../model/records.ts";
import { DAY_MS } from "../../model/time.ts";
import { followStoreClock } from "../clock.ts";
import { queueOverflow } from "../queue.ts";
import type { Ruling } from "../sql/engine.ts";
import type { Admission } from "../store.ts";
import { type Connections, isAboutData } from "./connections.ts";
import { storedTerms } from "./terms.ts";

/** Each run and key of a group takes a place in PostgreSQL's table of locks. */
const MOST_IN_GROUP = 128;
const LAZY_COMMIT_MS = 20;
const RETRY_MS = 1000;
const MOST_LAZY_RECORDS = 100_000;
const RULINGS = { o: "outdated", l: "labelled", m: "over_limit" } as const;

interface Waiting {
  admission: Admission;
  resolve(ruling: Ruling): void;
  reject(error: unknown): void;
}

/** Records that nobody waits for. They are sent until a commit is confirmed, and their number lets only one count. */
interface Batch {
  number: number;
  records: JournalRecord[];
}

/** Sends the admissions that have gathered as one statement. While that is under way, the next group gathers. */
export class Lane {
  readonly #chain = newId("chn");
  #waiting: Waiting[] = [];
  #lazyRecords: JournalRecord[] = [];
  #batch: Batch = { number: 0, records: [] };
  #lazyTimer: NodeJS.Timeout | undefined;
  #draining: Promise<void> | undefined;

  constructor(private readonly connections: Connections) {}

  admit(admission: Admission): Promise<Ruling> {
    return new Promise((resolve, reject) => {
      const overflow = queueOverflow(this.#waiting.length);
      if (overflow) return reject(overflow);
      this.#waiting.push({ admission, resolve, reject });
      void this.drained();
    });
  }

  addSoon(record: JournalRecord): void {
    if (this.#lazyRecords.length < MOST_LAZY_RECORDS) this.#lazyRecords.push(record);
    this.#drainIn(LAZY_COMMIT_MS);
  }

  #drainIn(ms: number): void {
    this.#lazyTimer ??= setTimeout(() => {
      this.#lazyTimer = undefined;
      void this.drained();
    }, ms).unref();
  }

  /** Resolves when all that was added so far has been sent, or has failed. */
  drained(): Promise<void> {
    this.#draining ??= this.#drain();
    return this.#draining;
  }

  async #drain(): Promise<void> {
    await new Promise(setImmediate);
    while (this.#waiting.length + this.#lazyRecords.length + this.#batch.records.length > 0) {
      const group = this.#waiting.splice(0, MOST_IN_GROUP);
      if (this.#batch.records.length === 0)
        this.#batch = {
          number: this.#batch.number + 1,
          records: this.#lazyRecords.splice(0, 8 * MOST_IN_GROUP),
        };
      try {
        await this.#send(group, this.#batch);
        this.#batch.records = [];
      } catch (error) {
        if (group.length > 0 && isAboutData(error)) {
          await this.#sendApart(group);
          continue;
        }
        // Those behind would only wait for the same failure.
        for (const { reject } of [...group, ...this.#waiting.splice(0)]) reject(error);
        this.#drainIn(RETRY_MS);
        break;
      }
    }
    this.#draining = undefined;
  }

  /** So that a value which the database will not take fails only its own call. */
  async #sendApart(group: Waiting[]): Promise<void> {
    for (const waiting of group)
      await this.#send([waiting], { number: 0, records: [] }).catch(waiting.reject);
  }

  async #send(group: Waiting[], { number, records: others }: Batch): Promise<void> {
    const admissions = group.map(({ admission }) => admission);
    const windows = new Map(
      admissions.flatMap(({ charges }) =>
        charges.map(({ meter, limit }) => [meter, windowMsOf(limit.span) ?? 0] as const),
      ),
    );
    const meters = placesOf([...windows.keys()].sort());
    const grants = placesOf(admissions.flatMap((admission) => admission.grants.map(({ id }) => id)));
    const items = admissions.map(({ grants: seen, charges, flow, plan, once, record }) => ({
      grants: seen.map(({ id, revokedServers }) => [grants.get(id), revokedServers]),
      charges: charges.map(({ meter, amount, limit }) => [
        meters.get(meter),
        String(amount),
        String(limit.most),
      ]),
      holders: flow?.holders,
      accepts: flow?.accepts,
      adds: flow?.adds.length ? flow.adds : undefined,
      plan: plan && {
        id: plan.content.plan,
        revision: plan.revision,
        state: plan.state,
        body: stringifyJson(plan),
      },
      once: once && { ...once, lifeMs: DAY_MS },
      record: stringifyJson(record),
    }));
    const askedAt = performance.now();
    const { rows } = await this.connections.query<{ rulings: string; at_ms: number; now_ms: number }>(
      "SELECT * FROM remit_admit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
      [
        this.#chain,
        [...new Set(admissions.flatMap(locksOf))],
        [...grants.keys()],
        [...meters.keys()],
        [...meters.keys()].map((meter) => windows.get(meter)),
        JSON.stringify(items),
        others.map(stringifyJson).join("\n"),
        number,
        storedTerms([...others, ...admissions.map(({ record }) => record)]),
        // The database can crash while this process lives on, so a read's record must reach its disk too.
        admissions.length > 0,
      ],
    );
    const { rulings, at_ms: atMs, now_ms: nowMs } = rows[0] as (typeof rows)[number];
    followStoreClock(nowMs, askedAt);
    for (const [index, { resolve }] of group.entries()) {
      const letter = rulings[index] as keyof typeof RULINGS | "a";
      resolve(letter === "a" ? { kind: "admitted", atMs } : { kind: RULINGS[letter] });
    }
  }
}

function locksOf({ grants, charges, once, record }: Admission): string[] {
  // Their rows are locked anyway, but many nodes wait more cheaply for a name, and in their order.
  const crowded = charges.filter(({ limit }) => limit.span !== "run" && limit.per === "budget");
  return [
    ...(grants.length > 0 ? [record.run ?? ""] : []),
    // A key may belong to no run, as an assertion's does.
    ...(once ? [once.key] : []),
    ...crowded.map(({ meter }) => meter),
  ];
}

/** Each distinct name's place, from 1, as SQL's arrays count. */
function placesOf(names: string[]): Map<string, number> {
  return new Map([...new Set(names)].map((name, index) => [name, index + 1]));
}
