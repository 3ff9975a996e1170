import { MAX_TOKEN_LIFE_MS } from "../../broker/keys.ts";
import { type Principal, Tokens } from "../../broker/tokens.ts";
import { suggest } from "../../config/problems.ts";
import { own } from "../../model/json.ts";
import { HOUR_MS } from "../../model/time.ts";
import { hasUnlistedUsers } from "../../policy/identify.ts";
import { type CommonOptions, print, usageError } from "../output.ts";
import { operatorName, readConfigInForce, withState } from "../with-state.ts";

interface TokenOptions extends CommonOptions {
  agent?: string;
  operator?: boolean;
  auditor?: boolean;
  approver?: string;
  tenant?: string;
  ttl?: number;
}

export async function token(options: TokenOptions): Promise<void> {
  const { agent, operator, auditor, approver, ttl = HOUR_MS } = options;
  if ((agent ?? approver ?? operator ?? auditor) === undefined)
    throw usageError(
      "Say whom the credential is for.",
      "Add --agent NAME, --operator, --auditor or --approver USER.",
    );
  if (ttl > MAX_TOKEN_LIFE_MS) throw usageError("A credential lives 24h at most.", "Lower --ttl.");
  const { spec } = await readConfigInForce(options);
  const { name, agents, users } = spec;
  if (agent !== undefined && !Object.hasOwn(agents, agent))
    throw usageError(`There is no agent "${agent}".`, suggest(agent, Object.keys(agents)));
  const listed = approver === undefined ? undefined : own(users, approver);
  if (approver !== undefined && !listed && !hasUnlistedUsers(spec))
    throw usageError(`There is no user "${approver}".`, suggest(approver, Object.keys(users)));
  const tenant = options.tenant ?? listed?.tenant;
  if (tenant !== (listed?.tenant ?? tenant))
    throw usageError(`${approver} does not belong to the tenant "${tenant}".`, "Leave out --tenant.");

  const role = operator ? "operator" : auditor ? "auditor" : agent === undefined ? "approver" : "agent";
  const principal: Principal = { role, name: agent ?? approver ?? operatorName(), tenant };
  const credential = await withState(options, ({ keyring }) =>
    new Tokens(keyring, name).signCredential(principal, ttl),
  );
  await print(options, { token: credential }, credential);
}
