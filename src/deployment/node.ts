import { setTimeout as sleep } from "node:timers/promises";
import { RequestError } from "../model/request-error.ts";
import { messageOf } from "../model/text.ts";
import { StoreError } from "../store/store.ts";
import { Deployment } from "./deployment.ts";
import type { SiteOptions } from "./site.ts";

const POLL_MS = 250;
const RELOAD_AFTER_MS = 5000;

/** Moves a door to the next deployment, just before that becomes the current one. If it throws, the node lags. */
type MoveDoor = (next: Deployment) => void | Promise<void>;

/** One deployment, and how many requests are using it. */
interface Generation {
  deployment: Deployment;
  users: number;
}

/**
 * One process's part in a deployment. It follows the applied version by building a whole new Deployment, while
 * requests in progress finish on the old one. It also bounds those requests, for every door.
 */
export class Node {
  #moveDoor: MoveDoor | undefined;
  #current: Generation;
  #requests = 0;
  #lag: { version: string; retryAtMs: number } | undefined;
  #following: Promise<void> | undefined;
  #isClosed = false;
  readonly #retiring = new Set<Promise<void>>();
  #timer: NodeJS.Timeout | undefined;

  constructor(deployment: Deployment) {
    this.#current = { deployment, users: 0 };
  }

  static async open(options: SiteOptions): Promise<Node> {
    return new Node(await Deployment.open(options));
  }

  get deployment(): Deployment {
    return this.#current.deployment;
  }

  get requests(): number {
    return this.#requests;
  }

  /** Set while a version is applied that this node cannot load. Its old rules may be wider, so it serves nothing. */
  get lagging(): RequestError | undefined {
    return (
      this.#lag &&
      new RequestError(
        "configuration_outdated",
        `This node cannot load the applied configuration, ${this.#lag.version}. Its log says why.`,
      )
    );
  }

  /** Starts to poll, once the door is open. */
  follow(moveDoor?: MoveDoor): void {
    this.#moveDoor = moveDoor;
    this.#timer = setInterval(() => this.catchUp().catch(() => {}), POLL_MS).unref();
  }

  /** Looks for a newly applied version now, and loads it. Callers share one look. */
  catchUp(): Promise<void> {
    this.#following ??= this.#follow().finally(() => {
      this.#following = undefined;
    });
    return this.#following;
  }

  /** Runs one request, or refuses it at once. `idle` of those in progress only wait for notifications. */
  async serve<Result>(work: (deployment: Deployment) => Promise<Result>, idle = 0): Promise<Result> {
    const generation = this.#current;
    const most = generation.deployment.policy.limits.requests_in_flight;
    if (this.#requests - idle >= most)
      throw new RequestError("overloaded", `${most} requests are in progress (limits.requests_in_flight).`);
    this.#requests++;
    generation.users++;
    try {
      return await work(generation.deployment);
    } finally {
      this.#requests--;
      generation.users--;
    }
  }

  /** Like `serve`, on the version that is applied as the request arrives. */
  serveCaughtUp<Result>(work: (deployment: Deployment) => Promise<Result>, idle = 0): Promise<Result> {
    return this.serve(async () => {
      await this.catchUp();
      if (this.#lag) throw this.lagging;
      const generation = this.#current;
      generation.users++;
      try {
        return await work(generation.deployment);
      } finally {
        generation.users--;
      }
    }, idle);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    await this.#following?.catch(() => {});
    await Promise.all(this.#retiring);
    await this.deployment.close();
  }

  async #follow(): Promise<void> {
    const old = this.#current;
    const { site, policy } = old.deployment;
    const version = (await site.state.store.settings.get("applied")) ?? policy.version;
    if (version === policy.version) this.#lag = undefined;
    if (version === policy.version || this.#isClosed) return;
    if (version === this.#lag?.version && performance.now() < this.#lag.retryAtMs) return;
    let next: Deployment | undefined;
    try {
      next = await old.deployment.successor();
      await this.#moveDoor?.(next);
    } catch (error) {
      await next?.retire();
      if (version !== this.#lag?.version)
        for (const line of `Cannot load ${version}, and so serving nothing:\n${messageOf(error)}`.split("\n"))
          site.log(line);
      this.#lag = {
        version,
        retryAtMs: error instanceof StoreError ? 0 : performance.now() + RELOAD_AFTER_MS,
      };
      return;
    }
    this.#current = { deployment: next, users: 0 };
    this.#lag = undefined;
    const complain = (error: unknown): void => site.log(messageOf(error));
    site.log(`Following the applied configuration, ${next.policy.version}.`);
    next.surveyServers().catch(complain);
    const retired: Promise<void> = this.#retire(old)
      .catch(complain)
      .finally(() => this.#retiring.delete(retired));
    this.#retiring.add(retired);
  }

  async #retire(old: Generation): Promise<void> {
    while (old.users > 0 && !this.#isClosed) await sleep(50);
    await old.deployment.retire();
  }
}
