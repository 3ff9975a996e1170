/**
 * Short-lived entries by id. Not a Map: one that churns keeps its outgrown tables chained together, and
 * they carry every finished call into the old heap, which cost a sixth of the gateway's time.
 */
export class IdTable<Entry> {
  readonly #entries: Record<number | string, Entry> = Object.create(null);

  get(id: number | string): Entry | undefined {
    return this.#entries[id];
  }

  set(id: number | string, entry: Entry): void {
    this.#entries[id] = entry;
  }

  take(id: number | string): Entry | undefined {
    const entry = this.#entries[id];
    delete this.#entries[id];
    return entry;
  }

  ids(): number[] {
    return Object.keys(this.#entries).map(Number);
  }
}
