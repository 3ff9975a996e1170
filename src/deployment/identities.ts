import { Callers } from "../broker/identity/callers.ts";
import { KeySets } from "../broker/identity/key-sets.ts";
import { RunUsers } from "../broker/identity/run-users.ts";
import { Tenancy } from "../broker/identity/tenancy.ts";
import { UserTokens } from "../broker/identity/user-tokens.ts";
import { Users } from "../broker/identity/users.ts";
import type { Tokens } from "../broker/tokens.ts";
import type { Site } from "./site.ts";

/** All that tells who is asking. */
export class Identities {
  readonly users: Users;
  readonly runUsers: RunUsers;
  readonly callers: Callers;
  readonly tenancy: Tenancy;

  constructor({ config: { spec }, state, log }: Site, tokens: Tokens, url: () => string | undefined) {
    const { store, sealer } = state;
    const keys = new KeySets(log);
    this.users = new Users(spec.identity.users, keys);
    this.runUsers = new RunUsers(this.users, new UserTokens(store, sealer));
    this.callers = new Callers(spec, store, tokens, this.users, keys, url);
    this.tenancy = new Tenancy(store, spec);
  }
}
