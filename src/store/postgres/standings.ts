import type { Standing } from "../../model/grant.ts";
import { type StandingRow, standingOf } from "../sql/standing.ts";
import { type Connections, storable } from "./connections.ts";

/** Reads all the grants that are asked about in one turn of the event loop with one query. */
export class Standings {
  #next: { ids: Set<string>; rows: Promise<Map<string, StandingRow>> } | undefined;

  constructor(private readonly connections: Connections) {}

  async of(grant: string): Promise<Standing> {
    if (!this.#next) {
      const ids = new Set<string>();
      this.#next = { ids, rows: this.#read(ids) };
    }
    this.#next.ids.add(grant);
    return standingOf((await this.#next.rows).get(grant));
  }

  async #read(ids: Set<string>): Promise<Map<string, StandingRow>> {
    await new Promise(setImmediate);
    // Whoever asks later must not get an answer from before the question.
    this.#next = undefined;
    const { rows } = await this.connections.query<StandingRow & { id: string }>(
      "SELECT id, ended, revoked_servers FROM grants WHERE id = ANY ($1)",
      [[...ids].map(storable)],
    );
    return new Map(rows.map((row) => [row.id, row]));
  }
}
