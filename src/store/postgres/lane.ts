import { newId } from "../../model/ids.ts";
import { stringifyJson } from "../../model/json.ts";
import { windowMsOf } from "../../model/meters.ts";
import type { JournalRecord } from "../../model/records.ts";
import { DAY_MS } from "../../model/time.ts";
import { followStoreClock } from "../clock.ts";
import type { Ruling } from "../sql/engine.ts";
import type { Admission } from "../store.ts";
import type { Connections } from "./connections.ts";
import { storedTerms } from "./terms.ts";

/** Each run of a group takes a place in PostgreSQL's table of locks. */
const MOST_IN_GROUP = 128;
const LAZY_COMMIT_MS = 20;
const MOST_LAZY_RECORDS = 100_000;
const RULINGS = { o: "outdated", l: "labelled", m: "over_limit" } as const;

interface Waiting {
  admission: Admission;
  resolve(ruling: Ruling): void;
  reject(error: unknown): void;
}

/** Sends the admissions that have gathered as one statement. While that is under way, the next group gathers. */
export class Lane {
  readonly #chain = newId("chn");
  #waiting: Waiting[] = [];
  #lazyRecords: JournalRecord[] = [];
  #lazyTimer: NodeJS.Timeout | undefined;
  #draining: Promise<void> | undefined;

  constructor(private readonly connections: Connections) {}

  admit(admission: Admission): Promise<Ruling> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ admission, resolve, reject });
      void this.drained();
    });
  }

  addSoon(record: JournalRecord): void {
    this.#lazyRecords.push(record);
    this.#lazyTimer ??= setTimeout(() => {
      this.#lazyTimer = undefined;
      void this.drained();
    }, LAZY_COMMIT_MS).unref();
  }

  /** Resolves when all that was added so far has been sent, or has failed. */
  drained(): Promise<void> {
    this.#draining ??= this.#drain();
    return this.#draining;
  }

  async #drain(): Promise<void> {
    await new Promise(setImmediate);
    for (let isUp = true; isUp && this.#waiting.length + this.#lazyRecords.length > 0; ) {
      const group = this.#waiting.splice(0, MOST_IN_GROUP);
      const others = this.#lazyRecords.splice(0, 8 * MOST_IN_GROUP);
      try {
        await this.#send(group, others);
      } catch (error) {
        isUp = false;
        // Those behind would only wait for the same failure.
        for (const { reject } of [...group, ...this.#waiting.splice(0)]) reject(error);
        this.#lazyRecords = [...others, ...this.#lazyRecords].slice(-MOST_LAZY_RECORDS);
      }
    }
    this.#draining = undefined;
  }

  async #send(group: Waiting[], others: JournalRecord[]): Promise<void> {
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
    const runs = admissions.flatMap(({ grants: seen, record }) =>
      seen.length > 0 ? (record.run ?? "") : [],
    );
    const { rows } = await this.connections.query<{ rulings: string; at_ms: number; now_ms: number }>(
      "SELECT * FROM remit_admit($1, $2, $3, $4, $5, $6, $7, $8, $9)",
      [
        this.#chain,
        [...new Set(runs)],
        [...grants.keys()],
        [...meters.keys()],
        [...meters.keys()].map((meter) => windows.get(meter)),
        JSON.stringify(items),
        others.map(stringifyJson).join("\n"),
        storedTerms([...others, ...admissions.map(({ record }) => record)]),
        // The database can crash while this process lives on, so a read's record must reach its disk too.
        admissions.length > 0,
      ],
    );
    const { rulings, at_ms: atMs, now_ms: nowMs } = rows[0] as (typeof rows)[number];
    followStoreClock(nowMs);
    for (const [index, { resolve }] of group.entries()) {
      const letter = rulings[index] as keyof typeof RULINGS | "a";
      resolve(letter === "a" ? { kind: "admitted", atMs } : { kind: RULINGS[letter] });
    }
  }
}

/** Each distinct name's place, from 1, as SQL's arrays count. */
function placesOf(names: string[]): Map<string, number> {
  return new Map([...new Set(names)].map((name, index) => [name, index + 1]));
}
