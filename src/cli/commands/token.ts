import { MAX_TOKEN_LIFE_MS } from "../../broker/keys.ts";
import { type Principal, Tokens } from "../../broker/tokens.ts";
import { loadConfig } from "../../config/load.ts";
import { suggest } from "../../config/problems.ts";
import { HOUR_MS } from "../../model/time.ts";
import { type CommonOptions, print, usageError } from "../output.ts";
import { operatorName, withState } from "../with-state.ts";

interface TokenOptions extends CommonOptions {
  agent?: string;
  operator?: boolean;
  ttl?: number;
}

export async function token(options: TokenOptions): Promise<void> {
  const { agent, operator, ttl = HOUR_MS } = options;
  if (agent === undefined && !operator)
    throw usageError("Say whom the credential is for.", "Add --agent NAME or --operator.");
  if (ttl > MAX_TOKEN_LIFE_MS) throw usageError("A credential lives 24h at most.", "Lower --ttl.");
  const { name, agents } = loadConfig(options.config).spec;
  if (agent !== undefined && !Object.hasOwn(agents, agent))
    throw usageError(`There is no agent "${agent}".`, suggest(agent, Object.keys(agents)));

  const principal: Principal =
    agent === undefined ? { role: "operator", name: operatorName() } : { role: "agent", name: agent };
  const credential = await withState(options, ({ keyring }) =>
    new Tokens(keyring, name).signCredential(principal, ttl),
  );
  await print(options, { token: credential }, credential);
}
