import type { Deployment } from "../deployment/deployment.ts";
import { LIST_CHANGES } from "../model/protocol.ts";
import { Refusal } from "../model/refusal.ts";
import type { Host } from "./request.ts";
import type { Session } from "./session.ts";

/** Another process can revoke a grant, and only the store knows. */
const POLL_MS = 500;
/** More streams are polled less often, so that they cost the store no more. */
const STREAMS_PER_POLL = 1000;

export interface Watch {
  session: Session;
  host?: Host;
  notify(method: string): void;
  /** The grant has ended, or Remit is stopping. */
  end(): void;
}

/** Tells clients that listen when their lists change: by a new grant, a deadline, a revocation or a server. */
export class Watcher {
  readonly #states = new Map<Watch, Promise<string | undefined>>();
  readonly #timer = setInterval(() => void this.#tick(), POLL_MS).unref();
  #ticksWaited = 0;
  #isPolling = false;
  #isClosed = false;

  constructor(private deployment: Deployment) {
    this.follow(deployment);
  }

  /** Goes on under another version of the configuration, in which `host` has the clients' run. */
  follow(deployment: Deployment, host?: Host): void {
    this.deployment = deployment;
    for (const watch of this.#states.keys()) watch.host = host;
    deployment.site.upstreams.onListChanged = (server, method) => {
      for (const { session, notify } of this.#states.keys())
        if (session.capability.permitsOn(server).length > 0) notify(method);
    };
  }

  add(watch: Watch): Refusal | undefined {
    const most = this.deployment.policy.limits.sessions;
    if (this.#states.size >= most)
      return new Refusal("overloaded", `${most} streams are open (limits.sessions).`, {
        retryAfterSeconds: 5,
      });
    // Its request was already under way when the door closed.
    if (this.#isClosed) setImmediate(watch.end);
    else this.#states.set(watch, this.#stateOf(watch));
    return undefined;
  }

  remove(watch: Watch): void {
    this.#states.delete(watch);
  }

  /** With `host`, only that run's clients. */
  async poll(host?: Host): Promise<void> {
    // All at once, so that the store reads them together.
    const watched = [...this.#states].filter(([watch]) => !host || watch.host === host);
    await Promise.all(watched.map(([watch, earlier]) => this.#compare(watch, earlier)));
  }

  close({ listsChanged = false } = {}): void {
    this.#isClosed = true;
    clearInterval(this.#timer);
    for (const watch of this.#states.keys()) {
      if (listsChanged) this.#announce(watch);
      watch.end();
    }
    this.#states.clear();
  }

  #announce({ session, notify }: Watch, tools = true): void {
    const { others } = session.capability.policy.catalog;
    if (tools) notify(LIST_CHANGES.toolsListChanged);
    if (others.some(({ kind }) => kind === "prompt")) notify(LIST_CHANGES.promptsListChanged);
    if (others.some(({ kind }) => kind === "resource")) notify(LIST_CHANGES.resourcesListChanged);
  }

  async #tick(): Promise<void> {
    if (this.#isPolling || ++this.#ticksWaited * STREAMS_PER_POLL < this.#states.size) return;
    this.#ticksWaited = 0;
    this.#isPolling = true;
    await this.poll().finally(() => {
      this.#isPolling = false;
    });
  }

  async #compare(watch: Watch, earlier: Promise<string | undefined>): Promise<void> {
    const later = this.#stateOf(watch);
    this.#states.set(watch, later);
    const state = await later;
    if (state !== (await earlier)) this.#announce(watch, !watch.host?.listsAsBefore(watch.session));
    if (state === undefined) watch.end();
  }

  async #stateOf({ session, host }: Watch): Promise<string | undefined> {
    if (host) await host.keepAlive(session);
    return this.deployment.gateway.stateOf(session.capability);
  }
}
