/** `new_recipients`: a person confirms the first message to each address. Remit then knows it, for that user. */
import { type Claim, claimFor } from "../../broker/once.ts";
import type { ApprovalRule } from "../../model/approval.ts";
import type { Grant } from "../../model/grant.ts";
import { DAY_MS } from "../../model/time.ts";
import { exceptionRules } from "../../policy/rule.ts";
import type { Store } from "../../store/store.ts";
import type { Reply } from "../../upstreams/caller.ts";
import type { Capability } from "../capability.ts";
import { recipientsOf } from "../destinations.ts";
import type { Checked, Ticket } from "../ticket.ts";
import { alsoNeeding, type Passage, type Stage } from "./stage.ts";

/** Counted from the last message. */
const KNOWN_FOR_MS = 365 * DAY_MS;

export class NewRecipientsStage implements Stage {
  constructor(private readonly store: Store) {}

  concerns(capability: Capability, checked: Checked): boolean {
    return checked.tool.spec.recipients.length > 0 && rulesFor(capability, checked).length > 0;
  }

  async clear({ capability }: Passage, checked: Checked): Promise<Checked> {
    const unknown: string[] = [];
    for (const recipient of recipientsOf(checked.tool, checked.args)) {
      if (!(await this.store.grants.recall(claimOf(capability.grant, recipient).key)))
        unknown.push(recipient);
    }
    // Recipients that a preview will fill in are not known yet.
    if (unknown.length === 0 && !checked.tool.spec.preview?.send.ids) return checked;
    return alsoNeeding(checked, rulesFor(capability, checked), { newRecipients: unknown });
  }

  async settle({ capability }: Passage, { tool, args }: Ticket, reply: Reply): Promise<Reply> {
    const keep = (recipient: string): Promise<void> =>
      this.store.calls.keep({ ...claimOf(capability.grant, recipient), reply: "" }, KNOWN_FOR_MS);
    await Promise.all(recipientsOf(tool, args).map(keep));
    return reply;
  }
}

function rulesFor({ step }: Capability, { tool }: Checked): ApprovalRule[] {
  const clause = step.rules.get(tool.id)?.clauses.find(({ spec }) => spec.new_recipients);
  return exceptionRules(clause?.spec.new_recipients);
}

function claimOf({ tenant, user }: Grant, recipient: string): Claim {
  return claimFor(`recipients:${JSON.stringify([tenant, user])}`, recipient, null) as Claim;
}
