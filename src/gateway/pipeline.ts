/**
 * The one path of every call:
 *
 *   find tool → validate → scope → approval → admit (one commit) → forward → filter → settle
 */
import { TOKEN_PREFIX } from "../broker/tokens.ts";
import { canonicalJson, type Json, type JsonObject } from "../model/json.ts";
import type { Charge } from "../model/meters.ts";
import type { CallRecord, JournalRecord } from "../model/records.ts";
import { Refusal } from "../model/refusal.ts";
import { findViolation, type Permit } from "../model/scope.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Store } from "../store/store.ts";
import { type Channel, type Exchange, type Reply, UpstreamFailure } from "../upstreams/upstream.ts";
import type { Upstreams } from "../upstreams/upstreams.ts";
import { newCallRecord, outcomeRecord, refusalRecord } from "./call-log.ts";
import type { Capability } from "./capability.ts";
import { budgetExceeded, chargesFor, costOf, routeOf } from "./charges.ts";
import { checkPin } from "./drift.ts";
import type { Evidence } from "./evidence.ts";
import { filterReply, filtersResults } from "./filter.ts";
import { findPermit } from "./find-tool.ts";
import { forward, outcomeOf, outcomeOfFailure, refusalForFailure } from "./forward.ts";
import { viewOf } from "./listing.ts";
import type { OwnFiles } from "./own-files.ts";
import { resolvePaths } from "./paths.ts";
import { validateArguments } from "./validate.ts";

export interface ToolCall {
  /** As it is listed. */
  name: string;
  args: Json;
  meta?: JsonObject;
}

/** A call that has passed every check that needs no state. */
interface Checked {
  tool: Tool;
  permit: Permit;
  args: JsonObject;
  charges: Charge[];
}

export class Pipeline {
  constructor(
    private readonly store: Store,
    private readonly upstreams: Upstreams,
    private readonly evidence: Evidence,
    private readonly ownFiles: OwnFiles,
  ) {}

  /** Returns the upstream's reply, or a refusal that the journal holds. */
  async call(capability: Capability, call: ToolCall, exchange: Exchange): Promise<Reply | Refusal> {
    const tool = capability.policy.catalog.byListedName.get(call.name);
    const record = newCallRecord(capability.grant, tool?.id ?? this.evidence.name(call.name));
    let channel: Channel | undefined;
    try {
      const checked = this.#check(capability, call, tool, record);
      channel =
        this.upstreams.get(checked.tool.server).held(capability.grant) ??
        (await this.#connect(capability, checked.tool));
      checkPin(checked.tool, channel.definitions);

      record.allowed = true;
      const verdict = await this.store.calls.admit({
        grant: capability.grant.id,
        revokedServers: capability.standing.revokedServers.length,
        charges: checked.charges,
        durable: checked.tool.effect !== "read" || checked.tool.spend.length > 0,
        record,
      });
      switch (verdict.kind) {
        case "admitted":
          return await this.#execute(capability, checked, call, channel, exchange, record, verdict.atMs);
        case "over_limit":
          throw budgetExceeded(verdict.shortfall);
        case "outdated":
          capability.learn(verdict.standing);
          return await this.call(capability, call, exchange);
      }
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // That the grant has ended, or lost a server, comes before any other reason.
      if (capability.learn(await this.store.grants.standing(capability.grant.id)))
        return this.call(capability, call, exchange);
      return this.#refuse(capability, record, error);
    } finally {
      channel?.release();
    }
  }

  #check(capability: Capability, call: ToolCall, found: Tool | undefined, record: CallRecord): Checked {
    const nowMs = Date.now();
    const canonical = canonicalJson(call.args);
    record.arguments = this.evidence.hash(canonical);
    capability.checkLive(nowMs);
    record.visible = viewOf(capability, this.upstreams, nowMs, this.#recordSoon).id;

    const permit = findPermit(capability, call.name, found, this.upstreams, nowMs);
    const tool = found as Tool;
    const route = routeOf(capability, tool, permit);
    record.rule = route.rule;
    checkPin(tool);

    if (canonical.includes(TOKEN_PREFIX) || (call.meta && canonicalJson(call.meta).includes(TOKEN_PREFIX))) {
      throw new Refusal("invalid_arguments", "a Remit token cannot be passed to a tool.", {
        reason: "token_in_arguments",
      });
    }
    let args = validateArguments(tool, call.args);
    try {
      args = resolvePaths(tool, permit, args, this.ownFiles);
    } finally {
      record.checked = this.evidence.checkedValues(tool, permit, args);
    }

    const violation = findViolation(permit, args, nowMs);
    if (violation) {
      const { argument, expected } = violation;
      throw new Refusal("argument_not_allowed", `in this step, ${argument} must be ${expected}.`, {
        argument,
      });
    }
    const charges = chargesFor(capability, route, costOf(capability, tool, args));
    if (permit.approval) throw new Refusal("approval_required", `${call.name} needs a person's approval.`);
    return { tool, permit, args, charges };
  }

  async #connect(capability: Capability, tool: Tool): Promise<Channel> {
    try {
      return await this.upstreams.get(tool.server).open(capability.grant);
    } catch (error) {
      throw error instanceof UpstreamFailure ? refusalForFailure(tool, error, false) : error;
    }
  }

  async #execute(
    capability: Capability,
    { tool, permit, args, charges }: Checked,
    call: ToolCall,
    channel: Channel,
    exchange: Exchange,
    record: CallRecord,
    admittedAtMs: number,
  ): Promise<Reply | Refusal> {
    try {
      const reply = await forward(channel, tool, permit, args, call.meta, exchange);
      this.store.journal.appendSoon(outcomeRecord(record, outcomeOf(reply)));
      return filtersResults(permit) ? filterReply(reply, permit, capability.policy.limits.json_depth) : reply;
    } catch (error) {
      if (!(error instanceof UpstreamFailure)) throw error;
      const refusal = refusalForFailure(tool, error, true);
      refusal.decision = record.decision;
      const outcome = outcomeRecord(record, outcomeOfFailure(error, exchange), refusal.code);
      if (error.delivery === "unsent") await this.store.calls.release(charges, admittedAtMs, outcome);
      else this.store.journal.appendSoon(outcome);
      return refusal;
    }
  }

  async #refuse({ policy, step }: Capability, record: CallRecord, refusal: Refusal): Promise<Refusal> {
    if (!refusal.concernsToken)
      record.rule = policy.sourceOf(step, record.tool ?? "", refusal.details.argument);
    await this.store.journal.append(refusalRecord(record, refusal));
    refusal.decision = record.decision;
    return refusal;
  }

  readonly #recordSoon = (record: JournalRecord): void => this.store.journal.appendSoon(record);
}
