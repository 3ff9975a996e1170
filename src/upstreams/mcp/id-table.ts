/**
 * Short-lived entries by number. Not a Map: one that churns keeps its outgrown tables chained together, and
 * they carry every finished call into the old heap, which cost a sixth of the gateway's time.
 */
export class IdTable<Entry> {
  readonly #entries: Record<number, Entry> = {};

  get(id: number): Entry | undefined {
    return this.#entries[id];
  }

  set(id: number, entry: Entry): void {
    this.#entries[id] = entry;
  }

  take(id: number): Entry | undefined {
    const entry = this.#entries[id];
    delete this.#entries[id];
    return entry;
  }

  ids(): number[] {
    return Object.keys(this.#entries).map(Number);
  }
}
