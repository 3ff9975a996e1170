/** What a caller with a tenant may see and touch. What belongs to no tenant is not theirs. */
import { LRUCache } from "lru-cache";
import type { ConfigSpec } from "../../config/schema.ts";
import { own } from "../../model/json.ts";
import type { Store } from "../../store/store.ts";

export class Tenancy {
  /** A run's tenant never changes. */
  readonly #runs = new LRUCache<string, { tenant?: string }>({ max: 10_000 });

  constructor(
    private readonly store: Store,
    private readonly spec: ConfigSpec,
  ) {}

  async allows(tenant: string | undefined, { kind, id }: { kind: string; id?: string }): Promise<boolean> {
    return tenant === undefined || (id !== undefined && (await this.#find(kind, id))?.tenant === tenant);
  }

  async filter<Item>(
    tenant: string | undefined,
    items: Item[],
    subjectOf: (item: Item) => { kind: string; id?: string },
  ): Promise<Item[]> {
    const allowed = await Promise.all(items.map((item) => this.allows(tenant, subjectOf(item))));
    return items.filter((_item, index) => allowed[index]);
  }

  async #find(kind: string, id: string): Promise<{ tenant?: string } | undefined> {
    if (kind === "grant") return this.store.grants.grant(id);
    if (kind === "plan") return (await this.store.plans.find(id))?.content;
    if (kind === "user") return own(this.spec.users, id);
    if (kind !== "run") return undefined;
    const run = this.#runs.get(id) ?? (await this.store.grants.run(id));
    if (run) this.#runs.set(id, { tenant: run.tenant });
    return run;
  }
}
