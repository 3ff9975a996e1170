import type { ApprovalRule } from "../../model/approval.ts";
import type { JsonObject } from "../../model/json.ts";
import type { CallRecord } from "../../model/records.ts";
import type { Refusal } from "../../model/refusal.ts";
import { intersectPermits } from "../../model/scope.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Reply } from "../../upstreams/caller.ts";
import type { Call, Client } from "../call.ts";
import type { Capability } from "../capability.ts";
import type { Checked, Ticket } from "../ticket.ts";

/** One call on its way through the pipeline. */
export interface Passage {
  capability: Capability;
  call: Call;
  client: Client;
  record: CallRecord;
  /** Calls a read tool for Remit's own use, through the same admission. */
  ask(tool: Tool, args: JsonObject): Promise<Reply | Refusal>;
}

/** A check between scope and approval that needs the store or the network. Most calls need none, and wait for none. */
export interface Stage {
  /** It also judges each further round of a call, and the arguments that a preview fills in. */
  readonly everyRound?: boolean;
  concerns(capability: Capability, checked: Checked): boolean;
  /** Throws a refusal, or returns the call, perhaps with more that a person must approve. */
  clear(passage: Passage, checked: Checked): Promise<Checked>;
  /** For what is sent with no plan: a later round, a completion, or a request about a task. Throws a refusal. */
  clearSequel?(passage: Passage, checked: Checked): Promise<void>;
  /** After the upstream's reply, and before the caller gets it. */
  settle?(passage: Passage, ticket: Ticket, reply: Reply): Promise<Reply>;
}

export function alsoNeeding(checked: Checked, rules: ApprovalRule[], more: Partial<Checked>): Checked {
  const permit =
    rules.length > 0
      ? intersectPermits(checked.permit, { tool: checked.tool.id, ttl_ms: Infinity, approval: rules })
      : checked.permit;
  return { ...checked, ...more, permit };
}
