import type { Caller } from "../caller.ts";

/** Who follows which resource of a server. It outlives a connection, so that the next one can take it up. */
export class Subscriptions {
  readonly #followers = new Map<string, Set<Caller>>();
  /** Set by the present connection. */
  onLastGone: ((uri: string) => void) | undefined;

  get uris(): string[] {
    return [...this.#followers.keys()];
  }

  /** The subscription lasts until the caller cancels. */
  add(uri: string, caller: Caller): void {
    const followers = this.#followers.get(uri) ?? new Set();
    this.#followers.set(uri, followers.add(caller));
    caller.cancellation.onCancel = () => {
      followers.delete(caller);
      if (followers.size > 0) return;
      this.#followers.delete(uri);
      this.onLastGone?.(uri);
    };
    if (caller.cancellation.cancelled) caller.cancellation.onCancel();
  }

  followersOf(uri: string): Iterable<Caller> {
    return this.#followers.get(uri) ?? [];
  }
}
