/** Refuses a call unless the catalogue has lately shown that the database will hold it to its permit. */
import { LRUCache } from "lru-cache";
import { type Confinement, confinedTables, shapeOf } from "../../model/confinement.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Catalogue } from "./catalogue.ts";
import { inspectRole } from "./rule-role.ts";

const TRUSTED_MS = 15_000;
/** A repair should show soon, and refused calls must not keep the database busy. */
const DISTRUSTED_MS = 1000;

export class Verifier {
  /** By the permit's shape, why it cannot be served. */
  readonly #faults = new LRUCache<string, string[], Confinement>({
    max: 1000,
    ttl: TRUSTED_MS,
    ttlResolution: 0,
    ignoreFetchAbort: true,
    fetchMethod: async (_shape, _stale, { context, options }) => {
      const faults = await this.#findFaults(context);
      if (faults.length > 0) options.ttl = DISTRUSTED_MS;
      return faults;
    },
  });

  constructor(private readonly catalogue: Catalogue) {}

  async check(confinement: Confinement): Promise<void> {
    const faults = await this.#faults.forceFetch(shapeOf(confinement), { context: confinement });
    if (faults.length === 0) return;
    // The faults name tables and columns that the caller may not know of.
    throw new Refusal(
      "query_not_allowed",
      "the database's roles are not set up to enforce this step's limits. An operator must run `remit doctor`.",
      { reason: faults[0] },
    );
  }

  async #findFaults(confinement: Confinement): Promise<string[]> {
    const login = await this.catalogue.login();
    if (login.faults.length > 0 || confinedTables(confinement).length === 0) return login.faults;
    return (await inspectRole(confinement, this.catalogue, login, await this.catalogue.relations())).faults;
  }
}
