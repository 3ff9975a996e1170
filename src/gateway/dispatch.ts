/** The end of the pipeline: admit (one commit) → forward → filter → settle. */

import { serverOf } from "../model/grant.ts";
import type { Outcome } from "../model/outcome.ts";
import { type Plan, revise } from "../model/plan.ts";
import type { CallRecord } from "../model/records.ts";
import { Refusal } from "../model/refusal.ts";
import { now } from "../store/clock.ts";
import { type Admission, type Store, StoreError } from "../store/store.ts";
import type { Caller, Reply } from "../upstreams/caller.ts";
import { credentialFor, withoutEcho } from "../upstreams/credential.ts";
import { type Channel, UpstreamFailure } from "../upstreams/upstream.ts";
import type { Upstreams } from "../upstreams/upstreams.ts";
import type { Call } from "./call.ts";
import { outcomeRecord } from "./call-log.ts";
import type { Capability } from "./capability.ts";
import { budgetExceeded, STANDING_USES } from "./charges.ts";
import { checkPin } from "./drift.ts";
import { filterReply, filtersResults, jsonPartsOf } from "./filter.ts";
import { flowCheck } from "./flow.ts";
import {
  forward,
  methodOf,
  outcomeOf,
  outcomeOfFailure,
  refusalForFailure,
  withoutRefusal,
} from "./forward.ts";
import { remember } from "./idempotency.ts";
import { taskIdIn } from "./rounds.ts";
import { cannotBeMet } from "./stages/policies.ts";
import { Outdated, type Sifting, type Ticket } from "./ticket.ts";

export class Dispatcher {
  constructor(
    private readonly store: Store,
    private readonly upstreams: Upstreams,
  ) {}

  /** Throws a refusal that comes before admission. One that comes after is returned, and is already recorded. */
  async send(
    capability: Capability,
    ticket: Ticket,
    record: CallRecord,
    call: Call,
    caller: Caller,
  ): Promise<Reply | Refusal> {
    const { tool, permit, once } = ticket;
    const charges = ticket.counted ? [...ticket.charges, ...ticket.counted] : ticket.charges;
    const channel = call.serve
      ? undefined
      : (this.upstreams.get(tool.server, tool.effect).held(capability.grant, caller) ??
        (await this.#connect(capability, ticket, caller)));
    try {
      checkPin(tool, channel?.definitions);
      call.vet?.(ticket);
      const plan =
        ticket.plan &&
        revise(ticket.plan, { state: "executed", execution: { decision: record.decision, at: now() } });
      const { approvals } = ticket;
      if (plan || approvals?.length)
        Object.assign(record, { plan: plan?.content.plan, approval: approvals?.[0]?.id });
      const durable = ticket.changes || tool.spend.length > 0 || Boolean(approvals?.length);
      const flow = flowCheck(
        capability,
        ticket,
        record,
        call.continues === undefined || call.method === "tasks/update",
      );
      const atMs = await this.admit(capability, record, { charges, plan, once, flow, durable }, approvals);

      let ending: Reply | Refusal;
      let outcome: Outcome;
      try {
        const sources = channel && this.upstreams.credentials.get(tool.server);
        const credential =
          sources &&
          (await credentialFor(sources, {
            tool,
            method: methodOf(call, tool),
            args: ticket.args,
            grant: capability.grant,
            decision: record.decision,
          }));
        const reply = channel
          ? withoutRefusal(withoutEcho(await forward(channel, ticket, call, caller, credential), credential))
          : await (call.serve as NonNullable<Call["serve"]>)(ticket, record.decision);
        outcome = outcomeOf(reply, call);
        const unmet = channel?.capsResults ? { ...permit, rows: undefined, bytes: undefined } : permit;
        ending =
          ticket.sieve || filtersResults(unmet)
            ? await filtered(reply, { ...ticket, permit: unmet }, call, capability.policy.limits.json_depth)
            : reply;
        if (ending instanceof Refusal) ending.decision = record.decision;
      } catch (error) {
        if (!(error instanceof UpstreamFailure || error instanceof Refusal)) throw error;
        // An upstream of Remit's own may refuse for what only it can know, such as a query's estimate.
        outcome = error instanceof Refusal ? "not_sent" : outcomeOfFailure(error, caller);
        ending = error instanceof Refusal ? error : refusalForFailure(tool, error, ticket.changes);
        ending.decision = record.decision;
      }

      if (outcome === "not_sent" || plan || once)
        await this.#settle(ticket, plan, record, outcome, ending, atMs);
      else this.store.journal.appendSoon(outcomeRecord(record, outcome, ending));
      return ending;
    } finally {
      channel?.release();
    }
  }

  /** Returns the store's time of admission. */
  async admit(
    capability: Capability,
    record: CallRecord,
    { charges, plan, once, flow, durable }: Omit<Admission, "grants" | "record">,
    approvals?: Ticket["approvals"],
  ): Promise<number> {
    const { grant, standing } = capability;
    // Another call may have learned, while this one waited, that its server is gone.
    if (standing.revokedServers.length > 0 && standing.revokedServers.includes(serverOf(record.tool ?? "")))
      throw new Outdated();
    const seen = { id: grant.id, revokedServers: standing.revokedServers.length };
    record.allowed = true;
    const verdict = await this.store.calls.admit({
      grants: approvals ? [seen, ...approvals] : [seen],
      charges,
      plan,
      once,
      flow,
      durable: durable || Boolean(flow?.adds.length),
      record,
    });
    if (verdict.kind === "admitted") {
      for (const { label } of flow?.adds ?? []) capability.brought.add(label);
      return verdict.atMs;
    }
    if (verdict.kind === "labelled") capability.learnLabels(verdict.held);
    // A standing approval that another call has just used up sends this one to a person.
    if (verdict.kind !== "over_limit" || verdict.shortfall.charge.limit.quantity === STANDING_USES)
      throw new Outdated();
    throw budgetExceeded(verdict.shortfall);
  }

  async #connect(capability: Capability, { tool }: Ticket, caller: Caller): Promise<Channel> {
    try {
      return await this.upstreams.get(tool.server, tool.effect).open(capability.grant, caller);
    } catch (error) {
      throw error instanceof UpstreamFailure ? refusalForFailure(tool, error, false) : error;
    }
  }

  async #settle(
    ticket: Ticket,
    executed: Plan | undefined,
    record: CallRecord,
    outcome: Outcome,
    ending: Reply | Refusal,
    atMs: number,
  ): Promise<void> {
    const unsent = outcome === "not_sent";
    const execution = executed?.execution && { ...executed.execution, outcome };
    const settlement = this.store.calls.settle({
      release: unsent ? { charges: [...ticket.charges, ...(ticket.counted ?? [])], atMs } : undefined,
      plan:
        executed &&
        revise(executed, unsent ? { state: ticket.plan?.state, execution: undefined } : { execution }),
      once:
        ticket.once &&
        (ticket.round ? ticket.once : remember(ticket.once, record.decision, ticket.permit, ending)),
      record: outcomeRecord(record, outcome, ending),
    });
    // The call has run, and its caller must hear so even if the store has just failed.
    await settlement.catch(() => this.store.journal.appendSoon(outcomeRecord(record, outcome, ending)));
  }
}

async function filtered(
  reply: Reply,
  { permit, sieve, isObliged }: Ticket,
  call: Call,
  maxDepth: number,
): Promise<Reply | Refusal> {
  if ((sieve || isObliged) && reply.result && taskIdIn(reply.result, call) !== undefined)
    return cannotBeMet("a task's result");
  // The call has been sent, so nothing here may start it over.
  const hideAll = (error: unknown): Sifting => {
    if (error instanceof Outdated || error instanceof StoreError) return { keep: () => undefined };
    throw error;
  };
  return filterReply(
    reply,
    permit,
    maxDepth,
    call,
    await sieve?.(jsonPartsOf(reply, maxDepth)).catch(hideAll),
  );
}
