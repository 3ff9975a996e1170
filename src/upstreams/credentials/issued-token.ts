import type { Redactor } from "../../model/secrets.ts";
import { now } from "../../store/clock.ts";
import { UpstreamFailure } from "../upstream.ts";
import { type Bearer, maskToken, renewalTime } from "./bearer.ts";

/** For a token that does not say how long it lives. */
const ASSUMED_LIFE_SECONDS = 300;

export interface Issue {
  token: string;
  lifeSeconds?: number;
}

/** A token that can be had again at any time, and so is kept in memory only. */
export class IssuedToken implements Bearer {
  accessToken: string | undefined;
  #renewAtMs = 0;
  #fetching: Promise<void> | undefined;

  constructor(
    private readonly request: () => Promise<Issue>,
    private readonly redactor: Redactor,
  ) {}

  get isCurrent(): boolean {
    return now() < this.#renewAtMs;
  }

  async update(rejected?: string): Promise<void> {
    if (this.isCurrent && this.accessToken !== rejected) return;
    this.#renewAtMs = 0;
    this.#fetching ??= this.#fetch().finally(() => {
      this.#fetching = undefined;
    });
    await this.#fetching;
  }

  refused(): UpstreamFailure {
    return new UpstreamFailure("rejected", "answered a new token with HTTP status 401");
  }

  async #fetch(): Promise<void> {
    const { token, lifeSeconds } = await this.request();
    this.#renewAtMs = renewalTime(lifeSeconds ?? ASSUMED_LIFE_SECONDS);
    maskToken(this.redactor, token, lifeSeconds === undefined ? undefined : this.#renewAtMs);
    this.accessToken = token;
  }
}
