import type { Config } from "../config/load.ts";
import { own } from "../model/json.ts";
import type { Holder } from "../upstreams/upstream.ts";
import { usageError } from "./output.ts";

export interface PersonOptions {
  user?: string;
  tenant?: string;
}

/** The user in whose name a command reaches servers. One who is in the file has the tenant written there. */
export function personOf({ user, tenant }: PersonOptions, config: () => Config): Holder | undefined {
  if (user === undefined) {
    if (tenant !== undefined) throw usageError("--tenant goes with --user.", "Name the user too.");
    return undefined;
  }
  return { agent: "", run: "", user, tenant: tenant ?? own(config().spec.users, user)?.tenant };
}

/** A command has no run, so the token to exchange comes from its environment. */
export async function userTokenFromEnvironment(): Promise<string | undefined> {
  return process.env.REMIT_USER_TOKEN;
}
