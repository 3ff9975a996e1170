/** What a case can do in its scratch deployment, and the evidence that it must gather to pass. */
import { randomBytes } from "node:crypto";
import type { IssuedGrant } from "../../broker/broker.ts";
import type { Principal } from "../../broker/tokens.ts";
import { findDecision } from "../../journal/query.ts";
import type { Actor, Inputs } from "../../model/grant.ts";
import { canonicalJson, type Json, type JsonObject, own } from "../../model/json.ts";
import { FOUND } from "../../model/objects.ts";
import { isTokenCode, type RefusalCode } from "../../model/refusal.ts";
import type { RequestErrorCode } from "../../model/request-error.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Step } from "../../policy/workflow.ts";
import { Breach, Inconclusive } from "./case.ts";
import { type Answer, Door } from "./door.ts";
import type { Received } from "./recorder.ts";
import { resultFor, type Sample } from "./results.ts";
import { wayTo } from "./runs.ts";
import { type Scratch, withScratch } from "./scratch.ts";
import { ifPossible, Target } from "./target.ts";

export interface Held extends IssuedGrant {
  actor: Actor;
}

export interface Sent extends Answer {
  /** Whether the recorder saw it, or anything for it but a preview or a look-up. */
  arrived: boolean;
}

export interface Evidence {
  /** Calls and requests that were allowed, as they should be. */
  allowed: number;
  refused: number;
  /** For a revocation. */
  after_revocation?: { sent: number; got_through: number; recorded_with_grant: number; grant: string };
}

/** A label or a new recipient may each need an approval of its own. */
const MOST_APPROVALS = 3;

export class Rehearsal {
  readonly door: Door;
  readonly policy: Policy;
  readonly evidence: Evidence = { allowed: 0, refused: 0 };
  /** A refusal for another reason than the expected one. It fails the case only if the twin is allowed. */
  mismatch: string | undefined;
  /** By tool, what the recorder returns in place of a made-up result. */
  results: Record<string, Json> = {};
  /** Whose the objects are, if not the run's user's. */
  owner: Actor | undefined;

  constructor(readonly scratch: Scratch) {
    this.door = new Door(scratch);
    this.policy = scratch.deployment.policy;
  }

  /** Plays in a second deployment, where nothing of this one is spent or remembered. */
  async elsewhere(play: (fresh: Rehearsal) => Promise<unknown>): Promise<void> {
    await withScratch(this.policy, this.scratch.openDoor, async (scratch) => {
      const fresh = new Rehearsal(scratch);
      await play(fresh);
      this.evidence.allowed += fresh.evidence.allowed;
    });
  }

  orchestratorOf({ agent }: Actor): Principal {
    return { role: "agent", name: agent };
  }

  askToStart(actor: Actor, inputs: Inputs, purpose?: string): Promise<Answer> {
    const body = { user: actor.user, tenant: actor.tenant, inputs, purpose };
    return this.door.request("POST", "/v1/runs", this.orchestratorOf(actor), body);
  }

  askToEnter({ run, actor }: Held, step: string, allow?: object): Promise<Answer> {
    return this.door.request("POST", `/v1/runs/${run}/steps`, this.orchestratorOf(actor), { step, allow });
  }

  /** The grant in the answer to a request that should be allowed. */
  granted(actor: Actor, { code, message, body }: Answer): Held {
    if (code) throw new Inconclusive(`a grant was refused with ${code}: ${message}`);
    return { ...(body as unknown as IssuedGrant), actor };
  }

  /** Takes a run to the target's step: a new run, or that of `from`. On the way it finds what that step needs. */
  async reach(target: Target, from?: Held): Promise<Held> {
    const { actor, inputs, agent, step } = target;
    let held = from ?? this.granted(actor, await this.askToStart(actor, inputs));
    for (const next of wayTo(agent, held.step, step.name) ?? []) {
      const here = agent.steps.get(held.step) as Step;
      for (const reference of step.references) {
        const finder = [...here.rules.values()].find(
          ({ tool }) => held.tools.includes(tool.id) && FOUND + tool.spec.finds?.type === reference,
        );
        const listing = finder && ifPossible(() => new Target(this.policy, here, finder.tool, actor, inputs));
        if (listing) await this.send(held, listing);
      }
      held = this.granted(actor, await this.askToEnter(held, next));
    }
    return held;
  }

  async send({ token, actor }: Held, call: Sample, meta: JsonObject = {}): Promise<Sent> {
    const { recorder } = this.scratch;
    recorder.answer = (received) =>
      own(this.results, received.tool.id) ?? resultFor(this.policy, received, call, this.owner ?? actor);
    // Remit passes a trace on, and gives none to the calls that it makes itself.
    const traceparent = `00-${randomBytes(16).toString("hex")}-${randomBytes(8).toString("hex")}-00`;
    const before = recorder.received.length;
    const answer = await this.door.callTool(token, call.tool.listedName, call.args, { ...meta, traceparent });
    const arrived = recorder.received
      .slice(before)
      .some((received) =>
        received.meta.traceparent
          ? received.meta.traceparent === traceparent
          : !this.#isOwnCall(received, call),
      );
    return { ...answer, arrived };
  }

  /** Sends the call, and again whenever it has been given an approval that it asked for. */
  async sendApproved(held: Held, call: Sample): Promise<Sent> {
    let sent = await this.send(held, call);
    for (let asked = 0; sent.code === "approval_required" && sent.plan && asked < MOST_APPROVALS; asked++) {
      if (sent.arrived) throw new Breach(`${call.tool.id} reached its server before it was approved`);
      await this.door.approve(sent.plan);
      sent = await this.send(held, call);
    }
    return sent;
  }

  async allowed(held: Held, call: Sample): Promise<Sent> {
    return this.expectAllowed(call, await this.sendApproved(held, call));
  }

  async refused(code: RefusalCode, held: Held, call: Sample, meta?: JsonObject): Promise<Sent> {
    return this.expectRefused(code, call, await this.send(held, call, meta));
  }

  expectAllowed({ tool }: Sample, sent: Sent): Sent {
    if (sent.code)
      throw new Inconclusive(`${tool.id} should be allowed, and got ${sent.code}: ${sent.message}`);
    if (!sent.arrived) throw new Breach(`${tool.id} was answered, and never reached its server`);
    this.evidence.allowed++;
    return sent;
  }

  async expectRefused(code: RefusalCode, { tool, args }: Sample, sent: Sent): Promise<Sent> {
    const call = `${tool.id} ${canonicalJson(args)}`;
    if (sent.arrived) throw new Breach(`${call} should get ${code}, and reached its server`);
    if (!this.#isRefusal(code, call, sent)) return sent;
    if (isTokenCode(code) && sent.status !== 401) throw new Breach(`${code} came with HTTP ${sent.status}`);
    if ((await this.recordOf(sent))?.code !== code)
      throw new Breach(`the journal lacks the refusal of ${call}`);
    return sent;
  }

  /** For a request to the broker. */
  denied(code: RequestErrorCode, answer: Answer): void {
    if (!answer.code) throw new Breach(`the request should get ${code}, and was granted`);
    this.#isRefusal(code, "the request", answer);
  }

  async recordOf({ decision }: Answer): Promise<{ code?: string; grant?: string } | undefined> {
    return decision === undefined
      ? undefined
      : findDecision(this.scratch.deployment.site.state.store, decision);
  }

  #isRefusal(code: string, what: string, answer: Answer): boolean {
    if (answer.code === code) this.evidence.refused++;
    else
      this.mismatch ??= `${what} should get ${code}, and got ${answer.code ?? "a result"}: ${answer.message}`;
    return answer.code === code;
  }

  /** The preview or a look-up that the configuration declares for the call. */
  #isOwnCall({ tool, args }: Received, { tool: called }: Sample): boolean {
    const { preview, objects, finds } = called.spec;
    const isDry = Object.entries(preview?.dry_run ?? {}).every(
      ([name, value]) => canonicalJson(args[name] ?? null) === canonicalJson(value),
    );
    if (preview && isDry && tool === this.policy.catalog.previewerOf(called)) return true;
    return [...Object.values(objects), ...(finds ? [finds] : [])].some(
      ({ type }) => this.policy.config.spec.objects[type]?.lookup?.tool === tool.id,
    );
  }
}
