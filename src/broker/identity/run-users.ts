/** Who a run is for: what a request to start or continue it may say about that. */
import type { Actor, Run } from "../../model/grant.ts";
import { supersedes } from "../../model/login.ts";
import { Refusal } from "../../model/refusal.ts";
import { RequestError } from "../../model/request-error.ts";
import { now } from "../../store/clock.ts";
import type { UserTokens } from "./user-tokens.ts";
import type { ProvenUser, Users } from "./users.ts";

interface Named {
  user?: string;
  tenant?: string;
}

export class RunUsers {
  constructor(
    private readonly users: Users,
    readonly tokens: UserTokens,
  ) {}

  async prove(token: string | undefined): Promise<ProvenUser | undefined> {
    if (token === undefined) return undefined;
    return this.users.fromOrchestrator(token).catch((error: unknown) => {
      throw error instanceof Refusal
        ? new RequestError("user_token_invalid", `The user_token is refused: ${error.message}`)
        : error;
    });
  }
}

/** Beside a token, a name or tenant is only an expectation, which the token must meet. */
export function personOf(named: Named, proven: ProvenUser | undefined): Omit<Actor, "agent"> {
  if (!proven) {
    if (named.user === undefined)
      throw new RequestError("invalid_request", "Say whom the run is for, with `user_token` or `user`.");
    return { user: named.user, tenant: named.tenant };
  }
  const { user, tenant, login } = proven;
  if ((named.user ?? user) !== user || (named.tenant ?? tenant) !== tenant)
    throw new RequestError("user_not_allowed", "The user_token is for another user or tenant.");
  return { user, tenant, login };
}

/** The user, if their token is to replace the one that the run holds. */
export function newerLogin(run: Run, proven: ProvenUser | undefined): ProvenUser | undefined {
  if (!proven) return undefined;
  if (!run.login) throw new RequestError("user_not_allowed", "This run began without a user_token.");
  personOf({ user: run.user, tenant: proven.tenant && (run.tenant ?? "") }, proven);
  return supersedes(proven.login, run.login, now()) ? proven : undefined;
}
