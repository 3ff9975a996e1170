import type { Store } from "../store.ts";
import { apply } from "./apply.ts";
import { SqlApprovers } from "./approvers.ts";
import { SqlCalls } from "./calls.ts";
import { SqlCredentials } from "./credentials.ts";
import { SqlDelegations } from "./delegations.ts";
import type { Engine } from "./engine.ts";
import { SqlGrants } from "./grants.ts";
import { SqlKeys } from "./keys.ts";
import { SqlOutbox } from "./outbox.ts";
import { SqlPlans } from "./plans.ts";
import { pruneReplies } from "./replies.ts";
import { SqlRetention } from "./retention.ts";
import { SqlSettings } from "./settings.ts";

export function storeOn(engine: Engine): Store {
  return {
    grants: new SqlGrants(engine),
    calls: new SqlCalls(engine),
    plans: new SqlPlans(engine),
    delegations: new SqlDelegations(engine),
    approvers: new SqlApprovers(engine),
    outbox: new SqlOutbox(engine),
    journal: engine.journal,
    keys: new SqlKeys(engine),
    credentials: new SqlCredentials(engine),
    retention: new SqlRetention(engine),
    settings: new SqlSettings(engine),
    takeTurn: (everyMs) => engine.takeTurn(everyMs),
    apply: (application) => apply(engine, application),
    prune: () => pruneReplies(engine),
    close: () => engine.close(),
  };
}
