/**
 * The one path of every call, Remit's own previews included:
 *
 *   find tool → validate → scope → idempotency key → stages → preview and approval
 *     → dispatch: admit (grant live, labels, approval spent, meters, record) → forward → filter → settle
 */

import { canonicalJson, type Json, type JsonObject } from "../model/json.ts";
import type { CallRecord, JournalRecord } from "../model/records.ts";
import { Refusal } from "../model/refusal.ts";
import type { Permit } from "../model/scope.ts";
import { checkScope } from "../model/scope.ts";
import type { Tool } from "../policy/catalog.ts";
import { meetsAll } from "../policy/layers/question.ts";
import { now } from "../store/clock.ts";
import { type Store, StoreError } from "../store/store.ts";
import { Cancellation, type Reply } from "../upstreams/caller.ts";
import type { Upstreams } from "../upstreams/upstreams.ts";
import type { Call, Client } from "./call.ts";
import { newCallRecord, refusalRecord } from "./call-log.ts";
import type { Capability } from "./capability.ts";
import { chargesFor, costOf, previewCharges, routeOf } from "./charges.ts";
import { checkNoToken } from "./check-arguments.ts";
import { Dispatcher } from "./dispatch.ts";
import { checkPin } from "./drift.ts";
import type { Evidence } from "./evidence.ts";
import { filterReply, filtersResults } from "./filter.ts";
import { findPermit, serverRevoked } from "./find-tool.ts";
import { flowCheck } from "./flow.ts";
import { type Checkpoint, GuardedCaller } from "./guarded-caller.ts";
import { claimOf, IDEMPOTENCY_KEY, recallFirst, remember } from "./idempotency.ts";
import { admitAnswers, checkReplayable, holdInterim, isInterim } from "./interim.ts";
import { viewOf } from "./listing.ts";
import type { OwnFiles } from "./own-files.ts";
import { resolvePaths } from "./paths.ts";
import type { Planner } from "./planner.ts";
import { type Previewed, previewArguments, readPreview } from "./preview.ts";
import { Redirects } from "./redirects.ts";
import { checkCompletion, checkUri } from "./resources.ts";
import { Rounds } from "./rounds.ts";
import { cannotBeMet } from "./stages/policies.ts";
import type { Passage, Stage } from "./stages/stage.ts";
import { type Checked, needsPlanner, Outdated, type Ticket } from "./ticket.ts";
import { validateArguments } from "./validate.ts";

/** Each repeat means that another call or a person got in first, so a few are enough. */
const MOST_ATTEMPTS = 16;

export class Pipeline implements Checkpoint {
  readonly rounds: Rounds;
  readonly #dispatcher: Dispatcher;
  readonly #redirects: Redirects;

  constructor(
    private readonly store: Store,
    private readonly upstreams: Upstreams,
    /** In their order. */
    private readonly stages: Stage[],
    private readonly planner: Planner,
    private readonly evidence: Evidence,
    private readonly ownFiles: OwnFiles,
  ) {
    this.#dispatcher = new Dispatcher(store, upstreams);
    this.#redirects = new Redirects(store, this.#dispatcher, evidence, this.#checkRedirect.bind(this));
    this.rounds = new Rounds(store);
  }

  /** Returns the upstream's reply, or a refusal that the journal holds. */
  async call(capability: Capability, call: Call, client: Client): Promise<Reply | Refusal> {
    for (let attempt = 1; ; attempt++) {
      const record = newCallRecord(capability.grant, call.tool?.id ?? this.evidence.name(call.name));
      try {
        if (attempt > MOST_ATTEMPTS)
          throw new Refusal("overloaded", "other calls keep getting in first.", { retryAfterSeconds: 1 });
        const passage: Passage = {
          capability,
          call,
          client,
          record,
          ask: (tool, args) => this.#ownCall(passage, tool, args, "lookup_for"),
        };
        const checked = this.#check(capability, call, record);
        const settlers: Stage[] = [];
        const ticket = this.#isPlain(passage, checked)
          ? plainTicket(capability, checked)
          : await this.#clear(passage, checked, settlers);
        if (!("tool" in ticket)) return ticket;
        const caller = new GuardedCaller(this, client, checked.tool.server);
        caller.redirect = (url, send) => this.#redirects.follow(passage, ticket, url, send);
        const ending = await this.#dispatcher.send(
          capability,
          ticket,
          record,
          call.more?.inputResponses === undefined
            ? call
            : await admitAnswers(this, this.rounds, { capability, client, call, ticket }),
          caller,
        );
        if (caller.backlog) await caller.backlog;
        if (ending instanceof Refusal || call.serve) return ending;
        if (ending.result && isInterim(ending.result, call))
          return await holdInterim(this, this.rounds, { ...passage, checked, ticket }, ending.result);
        return settlers.length === 0 ? ending : await settle(settlers, passage, ticket, ending);
      } catch (error) {
        if (!(error instanceof Refusal || error instanceof Outdated)) throw error;
        // That the grant has ended, or lost a server, comes before any other reason.
        const isNews = capability.learn(await this.store.grants.standing(capability.grant.id));
        if (error instanceof Refusal && !isNews) return this.#refuse(capability, record, error);
      }
    }
  }

  /** For a list that a server is about to show: its entries are that server's data too. */
  async takeLabels(capability: Capability, entry: Tool, method: string): Promise<void> {
    const record = { ...newCallRecord(capability.grant, entry.id), method };
    const flow = flowCheck(
      capability,
      { tool: entry, permit: { tool: entry.id, ttl_ms: 0 }, args: {} },
      record,
      false,
    );
    if (flow?.adds.length)
      await this.#dispatcher.admit(capability, record, { charges: [], flow, durable: true });
  }

  async isLive(capability: Capability): Promise<boolean> {
    const standing = await this.store.grants.standing(capability.grant.id).catch(() => undefined);
    if (standing) capability.learn(standing);
    return standing !== undefined && !capability.standing.ended && now() < capability.grant.expiresAt;
  }

  #check(capability: Capability, call: Call, record: CallRecord): Checked {
    const nowMs = now();
    const canonical = canonicalJson(call.args ?? call.more);
    record.arguments = this.evidence.hash(canonical);
    if (call.method) Object.assign(record, { method: call.method, continues: call.continues });
    capability.checkLive(nowMs);
    record.visible = viewOf(capability, this.upstreams, nowMs, this.#recordSoon).id;

    const permit = findPermit(capability, call, this.upstreams, nowMs);
    const tool = call.tool as Tool;
    record.rule = routeOf(capability, tool, permit).rule;
    checkNoToken(call.meta || call.more ? canonical + canonicalJson([call.meta, call.more]) : canonical);
    if (tool.kind === "resource" && call.more?.ref) checkCompletion(tool, call.more, this.ownFiles);
    if (call.args === undefined) return { tool, permit, args: {} };
    const checked = this.#checkArguments(tool, permit, call.args, record);
    return call.identity ? { ...checked, identity: call.identity } : checked;
  }

  #checkArguments(tool: Tool, permit: Permit, given: Json, record: CallRecord): Checked {
    checkPin(tool);
    let args = validateArguments(tool, given);
    try {
      args = resolvePaths(tool, permit, args, this.ownFiles);
    } finally {
      record.checked = this.evidence.checkedValues(tool, permit, args);
    }
    if (tool.kind === "resource") checkUri(tool, String(args.uri), this.ownFiles);
    checkScope(permit, args, now());
    return { tool, permit, args };
  }

  /** Most calls need nothing from the store before their admission. */
  #isPlain({ capability, call }: Passage, checked: Checked): boolean {
    if (
      call.args === undefined ||
      call.more?.requestState !== undefined ||
      call.meta?.[IDEMPOTENCY_KEY] !== undefined
    )
      return false;
    return !needsPlanner(checked) && !this.stages.some((stage) => stage.concerns(capability, checked));
  }

  /** Ends in a ticket, or in an answer that needs no upstream. The stages that had a say are added to `settlers`. */
  async #clear(passage: Passage, scoped: Checked, settlers: Stage[]): Promise<Ticket | Reply> {
    const { capability, call, record } = passage;
    let checked = scoped;
    const { tool, permit } = checked;

    if (call.args === undefined) {
      await this.#clearSequel(passage, checked);
      // A request about a task was paid for with the task.
      return {
        ...checked,
        charges: call.continues ? [] : previewCharges(capability, checked),
        changes: false,
      };
    }
    if (call.more?.requestState !== undefined) {
      await this.#clearSequel(passage, checked);
      const resumed = await this.rounds.resume(capability, checked, call.more.requestState, record);
      // Judged as they are sent, with any ids that a preview filled in. The first round was counted.
      const judged = await this.#again(passage, { ...checked, args: resumed.args }).catch(withoutIds);
      return { ...resumed, ...judged, released: resumed.released, counted: undefined };
    }

    const key = call.meta?.[IDEMPOTENCY_KEY];
    const claim = key === undefined ? undefined : claimOf(capability.grant, key, checked);
    const first = claim && (await recallFirst(this.store.grants, claim, permit));
    if (first) {
      checkReplayable(first.reply);
      record.replay_of = first.decision;
      await this.#dispatcher.admit(capability, record, {
        charges: [],
        flow: flowCheck(capability, checked, record, false),
        durable: false,
      });
      return filtersResults(permit) && !first.isFiltered
        ? filterReply(first.reply, permit, capability.policy.limits.json_depth, call)
        : first.reply;
    }

    for (const stage of this.stages) {
      if (!stage.concerns(capability, checked)) continue;
      checked = await stage.clear(passage, checked);
      settlers.push(stage);
    }
    // An ended grant must open no plan.
    if (needsPlanner(checked) && capability.learn(await this.store.grants.standing(capability.grant.id)))
      throw new Outdated();
    const preview = (): Promise<Previewed | undefined> => this.#preview(passage, checked);
    const cleared = needsPlanner(checked)
      ? await this.planner.clear(capability, checked, preview)
      : plainTicket(capability, checked);
    if ("tool" in cleared) {
      // Waiting for a preview may have outlasted the permit.
      findPermit(capability, call, this.upstreams, now());
      if (claim) cleared.once = remember(claim, record.decision, checked.permit);
      return cleared;
    }
    record.reason = "preview_only";
    await this.#dispatcher.admit(capability, record, {
      charges: routeOf(capability, tool, permit).calls,
      durable: false,
    });
    return cleared;
  }

  async #clearSequel(passage: Passage, checked: Checked): Promise<void> {
    for (const stage of this.stages)
      if (stage.clearSequel && stage.concerns(passage.capability, checked))
        await stage.clearSequel(passage, checked);
  }

  async #again(passage: Passage, scoped: Checked): Promise<Checked> {
    let checked = scoped;
    for (const stage of this.stages) {
      if (stage.everyRound && stage.concerns(passage.capability, checked))
        checked = await stage.clear(passage, checked);
    }
    return checked;
  }

  /** A redirect of `fetch` is judged like a call with that URL. An operation's arguments stay as they were. */
  async #checkRedirect(hop: Passage, first: Checked, url: string): Promise<Checked> {
    const { capability, call, record } = hop;
    const permit = findPermit(capability, call, this.upstreams, now());
    if (first.tool.spec.request) return first;
    record.arguments = this.evidence.hash(canonicalJson({ url }));
    let checked = this.#checkArguments(first.tool, permit, { url }, record);
    for (const stage of this.stages)
      if (stage.concerns(capability, checked)) checked = await stage.clear(hop, checked);
    // The result is held to the first call's terms, and an approval was for the first URL.
    if (needsPlanner(checked) || checked.obligations)
      throw new Refusal("destination_not_allowed", "it needs a call of its own, with that URL.", {
        reason: "needs_own_call",
      });
    return checked;
  }

  /** A preview or a look-up. It has read-only authority: a declared read tool, or a dry run that the caller cannot switch off. */
  async #ownCall(
    { capability, client, record: parent }: Passage,
    tool: Tool,
    args: JsonObject,
    purpose: "preview_of" | "lookup_for",
  ): Promise<Reply | Refusal> {
    const { rule, visible, decision } = parent;
    const record = {
      ...newCallRecord(capability.grant, tool.id),
      rule,
      visible,
      [purpose]: decision,
      arguments: this.evidence.hash(canonicalJson(args)),
    };
    if (capability.hasLost(tool.server)) throw serverRevoked(tool);
    const checked = this.#checkArguments(tool, { tool: tool.id, ttl_ms: Infinity }, args, record);
    const ticket = {
      ...checked,
      charges: previewCharges(capability, checked),
      changes: false,
      isUnseen: purpose === "lookup_for",
    };
    const caller = new GuardedCaller(this, client, tool.server, new Cancellation(), true);
    return this.#dispatcher.send(capability, ticket, record, { name: tool.listedName, tool, args }, caller);
  }

  async #preview(passage: Passage, checked: Checked): Promise<Previewed | undefined> {
    const { tool, permit, args } = checked;
    const spec = tool.spec.preview;
    if (!spec) return undefined;
    const { catalog, limits } = passage.capability.policy;
    const previewer = catalog.previewerOf(tool);
    const reply = await this.#ownCall(
      passage,
      previewer,
      previewArguments(spec, previewer, args),
      "preview_of",
    );
    if (reply instanceof Refusal) throw reply;

    const previewed = readPreview(checked, spec, reply, limits.json_depth);
    // The ids and versions that go in are held to the schema and the rule like any other value.
    const sent = Object.values(spec.send);
    const constraints = Object.fromEntries(
      Object.entries(permit.args ?? {}).filter(([name]) => sent.includes(name)),
    );
    if (sent.length === 0) return previewed;
    const filled = this.#checkArguments(
      tool,
      { ...permit, args: constraints, only: undefined },
      previewed.args,
      { ...passage.record },
    );
    const judged = await this.#again(passage, filled).catch(withoutIds);
    if (!meetsAll(checked.obligations, judged.obligations))
      throw cannotBeMet("the objects that a preview selects");
    return { ...previewed, args: filled.args, attributes: judged.attributes };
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

/** The call has run, so a store that fails now must not keep its result from the caller. What was not noted is asked again. */
async function settle(stages: Stage[], passage: Passage, ticket: Ticket, reply: Reply): Promise<Reply> {
  let settled = reply;
  for (const stage of stages) {
    try {
      settled = (await stage.settle?.(passage, ticket, settled)) ?? settled;
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
    }
  }
  return settled;
}

/** The caller did not name the objects that a preview selects, and must not learn of one that it may not touch. */
function withoutIds(error: unknown): never {
  if (!(error instanceof Refusal && error.code === "policy_denied")) throw error;
  throw new Refusal(
    error.code,
    "policy does not allow this call on all that it would act on.",
    error.details,
  );
}

function plainTicket(capability: Capability, checked: Checked): Ticket {
  const { tool, permit, args, brings, released, approvals, counted, sieve, isObliged } = checked;
  const charges = chargesFor(capability, routeOf(capability, tool, permit), costOf(capability, tool, args));
  return {
    tool,
    permit,
    args,
    brings,
    released,
    approvals,
    counted,
    sieve,
    isObliged,
    charges,
    changes: tool.effect !== "read",
  };
}
