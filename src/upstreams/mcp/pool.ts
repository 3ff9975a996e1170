import { MINUTE_MS } from "../../model/time.ts";
import { UpstreamFailure } from "../upstream.ts";
import type { Connection } from "./connection.ts";

/** Bounds the connections of all servers together. The one idle longest makes room for a new one. */
export class Pool {
  readonly #open = new Set<Connection>();
  readonly #closing = new Set<Promise<void>>();
  readonly #sweeper: NodeJS.Timeout;
  #closed = false;

  constructor(
    private readonly most: number,
    private readonly setting: string,
    private readonly idleMs: number,
  ) {
    this.#sweeper = setInterval(() => this.#closeIdle(), Math.min(idleMs / 4, MINUTE_MS)).unref();
  }

  add(create: () => Connection): Connection {
    if (this.#closed) throw new UpstreamFailure("unsent", "cannot be started: Remit is stopping");
    if (this.#open.size >= this.most) {
      const [idlest] = this.#idle().sort((a, b) => a.lastUsedAt - b.lastUsedAt);
      if (!idlest)
        throw new UpstreamFailure(
          "unsent",
          `cannot be started: all ${this.most} places are busy (${this.setting})`,
          undefined,
          1000,
        );
      void idlest.close();
    }
    const connection = create();
    this.#open.add(connection);
    return connection;
  }

  /** For a connection that has closed. Its process may take a moment longer. */
  remove(connection: Connection): void {
    this.#open.delete(connection);
    const closing = connection.close().finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#sweeper);
    for (const connection of this.#open) void connection.close();
    await Promise.all(this.#closing);
  }

  #idle(): Connection[] {
    return [...this.#open].filter(({ users }) => users === 0);
  }

  #closeIdle(): void {
    for (const connection of this.#idle())
      if (Date.now() - connection.lastUsedAt > this.idleMs) void connection.close();
  }
}
