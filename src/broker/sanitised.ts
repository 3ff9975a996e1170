/** Values that a sanitising tool has returned in a run. Only these are known to be free of the label. */
import { canonicalJson, isObject, type Json } from "../model/json.ts";
import type { Store } from "../store/store.ts";
import { type Claim, claimFor } from "./once.ts";

const MOST_VALUES = 1000;

export class Sanitised {
  constructor(
    private readonly store: Store,
    private readonly run: string,
  ) {}

  /** Notes each value, and each of its parts. */
  async note(labels: string[], values: Json[]): Promise<void> {
    const parts = [...values];
    for (const part of parts) {
      if (parts.length >= MOST_VALUES) break;
      if (Array.isArray(part) || isObject(part))
        parts.push(
          ...Object.values(part)
            .slice(0, MOST_VALUES - parts.length)
            .map((inner) => inner ?? null),
        );
    }
    await Promise.all(
      labels.flatMap((label) =>
        parts.map((part) => this.store.calls.keep({ ...this.#claim(label, part), reply: "" })),
      ),
    );
  }

  async has(label: string, value: Json): Promise<boolean> {
    return (await this.store.grants.recall(this.#claim(label, value).key)) !== undefined;
  }

  #claim(label: string, value: Json): Claim {
    return claimFor(`sanitised:${this.run}:${label}`, canonicalJson(value), null) as Claim;
  }
}
