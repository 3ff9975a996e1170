/**
 * The one path of every call, Remit's own previews included:
 *
 *   find tool → validate → scope → idempotency key → preview and approval → dispatch (admit → forward → filter → settle)
 */
import { canonicalJson, type Json, type JsonObject } from "../model/json.ts";
import type { CallRecord, JournalRecord } from "../model/records.ts";
import { Refusal } from "../model/refusal.ts";
import type { Permit } from "../model/scope.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Store } from "../store/store.ts";
import { Exchange, type Reply } from "../upstreams/upstream.ts";
import type { Upstreams } from "../upstreams/upstreams.ts";
import { newCallRecord, refusalRecord } from "./call-log.ts";
import type { Capability } from "./capability.ts";
import { chargesFor, costOf, previewCharges, routeOf } from "./charges.ts";
import { checkNoToken, checkScope } from "./check-arguments.ts";
import { Dispatcher } from "./dispatch.ts";
import { checkPin } from "./drift.ts";
import type { Evidence } from "./evidence.ts";
import { filterReply, filtersResults } from "./filter.ts";
import { findPermit } from "./find-tool.ts";
import { claimOf, IDEMPOTENCY_KEY, recallFirst, remember } from "./idempotency.ts";
import { viewOf } from "./listing.ts";
import type { OwnFiles } from "./own-files.ts";
import { resolvePaths } from "./paths.ts";
import { needsPlanner, type Planner } from "./planner.ts";
import { type Previewed, previewArguments, readPreview } from "./preview.ts";
import { type Checked, Outdated, type Ticket } from "./ticket.ts";
import { validateArguments } from "./validate.ts";

export interface ToolCall {
  /** As it is listed. */
  name: string;
  args: Json;
  meta?: JsonObject;
}

/** Each repeat means that another call or a person got in first, so a few are enough. */
const MOST_ATTEMPTS = 16;

export class Pipeline {
  readonly #dispatcher: Dispatcher;

  constructor(
    private readonly store: Store,
    private readonly upstreams: Upstreams,
    private readonly planner: Planner,
    private readonly evidence: Evidence,
    private readonly ownFiles: OwnFiles,
  ) {
    this.#dispatcher = new Dispatcher(store, upstreams);
  }

  /** Returns the upstream's reply, or a refusal that the journal holds. */
  async call(capability: Capability, call: ToolCall, exchange: Exchange): Promise<Reply | Refusal> {
    const tool = capability.policy.catalog.byListedName.get(call.name);
    for (let attempt = 1; ; attempt++) {
      const record = newCallRecord(capability.grant, tool?.id ?? this.evidence.name(call.name));
      try {
        if (attempt > MOST_ATTEMPTS)
          throw new Refusal("overloaded", "other calls keep getting in first.", { retryAfterSeconds: 1 });
        const checked = this.#check(capability, call, tool, record);
        const key = call.meta?.[IDEMPOTENCY_KEY];
        const cleared =
          key === undefined && !needsPlanner(checked)
            ? plainTicket(capability, checked)
            : await this.#clear(capability, checked, key, record);
        return "tool" in cleared
          ? await this.#dispatcher.send(capability, cleared, record, call.meta, exchange)
          : cleared;
      } catch (error) {
        if (!(error instanceof Refusal || error instanceof Outdated)) throw error;
        // That the grant has ended, or lost a server, comes before any other reason.
        const isNews = capability.learn(await this.store.grants.standing(capability.grant.id));
        if (error instanceof Refusal && !isNews) return this.#refuse(capability, record, error);
      }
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
    record.rule = routeOf(capability, tool, permit).rule;
    checkNoToken(call.meta ? canonical + canonicalJson(call.meta) : canonical);
    return this.#checkArguments(tool, permit, call.args, record);
  }

  #checkArguments(tool: Tool, permit: Permit, given: Json, record: CallRecord): Checked {
    checkPin(tool);
    let args = validateArguments(tool, given);
    try {
      args = resolvePaths(tool, permit, args, this.ownFiles);
    } finally {
      record.checked = this.evidence.checkedValues(tool, permit, args);
    }
    checkScope(permit, args, Date.now());
    return { tool, permit, args };
  }

  /** The stages that read the store. They end in a ticket, or in an answer that needs no upstream. */
  async #clear(
    capability: Capability,
    checked: Checked,
    key: Json | undefined,
    record: CallRecord,
  ): Promise<Ticket | Reply> {
    const { tool, permit } = checked;
    // An ended grant must open no plan.
    if (capability.learn(await this.store.grants.standing(capability.grant.id))) throw new Outdated();
    const claim = key === undefined ? undefined : claimOf(capability.grant, key, checked);
    const first = claim && (await recallFirst(this.store.grants, claim));
    if (first) {
      record.replay_of = first.decision;
      await this.#dispatcher.admit(capability, record, { charges: [], durable: false });
      return filtersResults(permit)
        ? filterReply(first.reply, permit, capability.policy.limits.json_depth)
        : first.reply;
    }

    const preview = (): Promise<Previewed | undefined> => this.#preview(capability, checked, record);
    const cleared = needsPlanner(checked)
      ? await this.planner.clear(capability, checked, preview)
      : plainTicket(capability, checked);
    if ("tool" in cleared) {
      // Waiting for a preview may have outlasted the permit.
      findPermit(capability, tool.listedName, tool, this.upstreams, Date.now());
      return { ...cleared, once: claim && remember(claim, record.decision) };
    }
    record.reason = "preview_only";
    await this.#dispatcher.admit(capability, record, {
      charges: routeOf(capability, tool, permit).calls,
      durable: false,
    });
    return cleared;
  }

  /** Runs with read-only authority: a declared read tool, or the tool's own dry run, which the caller cannot switch off. */
  async #preview(
    capability: Capability,
    checked: Checked,
    parent: CallRecord,
  ): Promise<Previewed | undefined> {
    const { tool, permit, args } = checked;
    const spec = tool.spec.preview;
    if (!spec) return undefined;
    const { catalog, limits } = capability.policy;
    const previewer = catalog.previewerOf(tool);
    const given = previewArguments(spec, previewer, args);
    const { rule, visible, decision } = parent;
    const record = {
      ...newCallRecord(capability.grant, previewer.id),
      rule,
      visible,
      preview_of: decision,
      arguments: this.evidence.hash(canonicalJson(given)),
    };
    const preview = this.#checkArguments(
      previewer,
      { tool: previewer.id, ttl_ms: permit.ttl_ms },
      given,
      record,
    );
    const ticket = { ...preview, charges: previewCharges(capability, preview), changes: false };
    const reply = await this.#dispatcher.send(capability, ticket, record, undefined, new Exchange());
    if (reply instanceof Refusal) throw reply;

    const previewed = readPreview(checked, spec, reply, limits.json_depth);
    // The ids and versions that go in are held to the schema and the rule like any other value.
    const sent = Object.values(spec.send);
    const constraints = Object.fromEntries(
      Object.entries(permit.args ?? {}).filter(([name]) => sent.includes(name)),
    );
    if (sent.length > 0)
      previewed.args = this.#checkArguments(
        tool,
        { ...permit, args: constraints, only: undefined },
        previewed.args,
        { ...parent },
      ).args;
    return previewed;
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

function plainTicket(capability: Capability, { tool, permit, args }: Checked): Ticket {
  const charges = chargesFor(capability, routeOf(capability, tool, permit), costOf(capability, tool, args));
  return { tool, permit, args, charges, changes: tool.effect !== "read" };
}
