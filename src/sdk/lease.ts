import type { IssuedGrant } from "../broker/broker.ts";
import { RequestError } from "../model/request-error.ts";
import type { Access, Backend } from "./backend.ts";
import { RefusalError } from "./errors.ts";

/** Of the time until `renew_at`. The rest is for the call to arrive in. */
const USED_SHARE = 0.75;
/** Each repeat means that another holder of the run renewed first. */
const MOST_ATTEMPTS = 8;

/** Keeps a run's grant fresh. It renews on use, so an idle run holds no timer and its authority lapses. */
export class Lease {
  #access!: Access;
  #renewAtMs = 0;
  /** Changes of grant go one at a time, so that the one held is the newest. */
  #changing: Promise<unknown> | undefined;

  constructor(
    private readonly backend: Backend,
    grant: IssuedGrant,
  ) {
    this.#adopt(grant);
  }

  get grant(): IssuedGrant {
    return this.#access.grant;
  }

  async change(issue: () => Promise<IssuedGrant>): Promise<void> {
    while (this.#changing) await this.#changing;
    const change = issue().then((grant) => this.#adopt(grant));
    this.#changing = change
      .catch(() => {})
      .then(() => {
        this.#changing = undefined;
      });
    await this.#changing;
    return change;
  }

  /** Work is repeated only if its grant was turned away, so nothing was sent, and never under another step. */
  async use<Result>(work: (access: Access) => Promise<Result>): Promise<Result> {
    while (this.#changing) await this.#changing;
    const { step } = this.grant;
    if (Date.now() >= this.#renewAtMs) await this.#renew(this.#access);
    for (let attempt = 1; ; attempt++) {
      const access = this.#access;
      if (access.grant.step !== step)
        throw new RequestError("conflict", `The run has moved from ${step} to ${access.grant.step}.`);
      try {
        return await work(access);
      } catch (error) {
        if (attempt === MOST_ATTEMPTS || !isStale(error) || !(await this.#renew(access))) throw error;
      }
    }
  }

  /** False if the broker refuses. The old grant then stays, so that calls are refused and recorded under it. */
  async #renew(stale: Access): Promise<boolean> {
    while (this.#changing) await this.#changing;
    if (this.#access !== stale) return true;
    try {
      await this.change(() => this.backend.renew(stale.grant.run));
      return true;
    } catch (error) {
      if (error instanceof RequestError) return false;
      throw error;
    }
  }

  #adopt(grant: IssuedGrant): void {
    const nowMs = Date.now();
    this.#access = this.backend.access(grant);
    this.#renewAtMs = nowMs + USED_SHARE * (Date.parse(grant.renew_at) - nowMs);
  }
}

function isStale(error: unknown): boolean {
  return error instanceof RefusalError
    ? error.concernsToken
    : error instanceof RequestError && error.code === "revoked";
}
