import { setTimeout as sleep } from "node:timers/promises";
import type { Redactor } from "../../model/secrets.ts";
import { messageOf } from "../../model/text.ts";
import { now } from "../../store/clock.ts";
import { type Bearer, maskToken } from "../credentials/bearer.ts";
import { type Delivery, UpstreamFailure } from "../upstream.ts";
import { type LoginName, loginCommand, loginKey } from "./login-name.ts";
import type { Credential, Vault } from "./vault.ts";

/** How soon a running process notices `remit login` and `remit logout`. */
const REREAD_MS = 1000;
/** Longer than a request to the authorization server may take. */
const LEASE_MS = 30_000;
const LEASE_POLL_MS = 50;

function loginNeeded(name: LoginName, delivery: Delivery, detail?: string): UpstreamFailure {
  return new UpstreamFailure(delivery, `needs a login: a person must run \`${loginCommand(name)}\``, detail);
}

/** One login's access token, kept fresh in step with every other process that shares the store. */
export class Login implements Bearer {
  readonly #key: string;
  #sealed: string | undefined;
  #credential: Credential | undefined;
  #currentUntil = 0;
  #updating: Promise<void> | undefined;

  constructor(
    private readonly name: LoginName,
    private readonly url: URL,
    /** Without a login, nothing is sent. */
    private readonly required: boolean,
    private readonly vault: Vault,
    private readonly redactor: Redactor,
  ) {
    this.#key = loginKey(name);
  }

  get accessToken(): string | undefined {
    return this.#credential?.accessToken;
  }

  get loginId(): string | undefined {
    return this.#credential?.loginId;
  }

  get isCurrent(): boolean {
    return now() < this.#currentUntil;
  }

  /** Reads the store, and refreshes a token that is about to expire or that the server has `rejected`. */
  async update(rejected?: string): Promise<void> {
    // An update that is under way may not know of the rejection.
    if (rejected && this.#updating) await this.#updating;
    if (rejected && this.isCurrent && this.accessToken !== rejected) return;
    this.#updating ??= this.#update(rejected).finally(() => {
      this.#updating = undefined;
    });
    await this.#updating;
  }

  refused(): UpstreamFailure {
    return loginNeeded(this.name, "rejected");
  }

  /** To stop in the middle of a refresh would lose the new refresh token. */
  async settled(): Promise<void> {
    await this.#updating?.catch(() => {});
  }

  async #update(rejected: string | undefined): Promise<void> {
    this.#currentUntil = 0;
    try {
      while (!(await this.#obtain(rejected))) await sleep(LEASE_POLL_MS);
    } catch (error) {
      if (error instanceof UpstreamFailure) throw error;
      throw new UpstreamFailure("unsent", "has a login that cannot be used now", this.#describe(error));
    }
    this.#currentUntil = Math.min(now() + REREAD_MS, this.#credential?.refreshAt ?? Infinity);
  }

  /** False if another process is refreshing. */
  async #obtain(rejected: string | undefined): Promise<boolean> {
    await this.#adopt(await this.vault.store.find(this.#key));
    const credential = this.#credential;
    if (!credential) {
      if (!this.#sealed && !this.required) return true;
      const detail = this.#sealed && "Its stored login is for another URL.";
      throw loginNeeded(this.name, "unsent", detail);
    }
    const { accessToken, refreshToken, refreshAt = Infinity, leasedUntil = 0 } = credential;
    if (now() < leasedUntil) return false;
    if (accessToken !== rejected && now() < refreshAt) return true;
    if (!refreshToken) throw loginNeeded(this.name, "unsent", "Its login has expired.");
    return this.#refresh(credential, refreshToken);
  }

  /** The lease takes the refresh token out of the store, so that not even a crash can lead to its second use. */
  async #refresh(credential: Credential, refreshToken: string): Promise<boolean> {
    const { refresh, leftTokenUnused } = await import("./flows.ts");
    const spent = { ...credential, refreshToken: undefined, refreshAt: 0 };
    if (!(await this.#replace({ ...spent, leasedUntil: now() + LEASE_MS }))) return false;
    let renewed: Credential;
    try {
      renewed = await refresh(credential, refreshToken);
    } catch (error) {
      const unused = leftTokenUnused(error);
      await this.#replace(unused ? credential : spent);
      throw unused ? error : loginNeeded(this.name, "unsent", `The refresh failed: ${this.#describe(error)}`);
    }
    return this.#replace(renewed);
  }

  /** False if the store has changed since it was read. */
  async #replace(credential: Credential): Promise<boolean> {
    const sealed = await this.vault.seal(credential);
    const replaced = await this.vault.store.replace(this.#key, this.#sealed as string, sealed);
    if (replaced) await this.#adopt(sealed);
    return replaced;
  }

  async #adopt(sealed: string | undefined): Promise<void> {
    if (sealed !== this.#sealed) {
      const stored = sealed ? await this.vault.unseal(sealed) : undefined;
      this.#sealed = sealed;
      this.#credential = stored?.url === this.url.href && stored.owner === this.#key ? stored : undefined;
    }
    if (!this.#credential) return;
    const { accessToken, refreshToken, refreshAt, client } = this.#credential;
    for (const secret of [accessToken, refreshToken, client.client_secret])
      if (secret) maskToken(this.redactor, secret, refreshAt);
  }

  #describe(error: unknown): string {
    return this.redactor.text(messageOf(error));
  }
}
