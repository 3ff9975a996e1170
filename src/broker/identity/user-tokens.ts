import { now } from "../../store/clock.ts";
import type { Sealer } from "../../store/sealer.ts";
import type { Store } from "../../store/store.ts";
import type { ProvenUser } from "./users.ts";

const keyOf = (run: string): string => `user-token:${run}`;

/** Each run's latest user token, encrypted, for exchange at the issuer. */
export class UserTokens {
  constructor(
    private readonly store: Store,
    private readonly sealer: Sealer,
  ) {}

  async keep(run: string, { token, tokenExpiresAt, login }: ProvenUser): Promise<void> {
    await this.store.calls.keep(
      { key: keyOf(run), fingerprint: "", reply: await this.sealer.seal({ run, token }) },
      Math.min(tokenExpiresAt, login.holdsUntil) - now(),
    );
  }

  /** Undefined if the run began without a token, or either has ended. */
  async of(run: string): Promise<string | undefined> {
    const kept = await this.store.grants.recall(keyOf(run));
    if (!kept || (await this.store.grants.run(run))?.endedAt !== undefined) return undefined;
    const opened = await this.sealer.unseal<{ run: string; token: string }>(kept.reply);
    return opened.run === run ? opened.token : undefined;
  }
}
