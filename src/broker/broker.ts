import type { AllowSpec } from "../config/rule-schema.ts";
import {
  bindingsOf,
  type Grant,
  type Inputs,
  type Run,
  type SealedScope,
  type Standing,
  serverOf,
} from "../model/grant.ts";
import { newId } from "../model/ids.ts";
import type { HeldLabel } from "../model/labels.ts";
import { FOUND } from "../model/objects.ts";
import { stateOf } from "../model/plan.ts";
import type { GrantRecord, GrantRefusedRecord } from "../model/records.ts";
import { RequestError, superseded } from "../model/request-error.ts";
import { shorten } from "../model/text.ts";
import { rfc3339 } from "../model/time.ts";
import { checkAsserted } from "../policy/identify.ts";
import { addInputs } from "../policy/inputs.ts";
import type { Policy } from "../policy/policy.ts";
import { now } from "../store/clock.ts";
import type { Store } from "../store/store.ts";
import type { PlanBook } from "./approvals/plan-book.ts";
import { endRun } from "./end-run.ts";
import { grantRecord } from "./grant-record.ts";
import { newerLogin, personOf, type RunUsers } from "./identity/run-users.ts";
import type { ProvenUser } from "./identity/users.ts";
import { type Claim, claimFor, earlierReply } from "./once.ts";
import { readRequest, renewRequest, startRequest, stepRequest } from "./requests.ts";
import type { Scopes } from "./scopes.ts";
import type { Tokens } from "./tokens.ts";

export interface IssuedGrant {
  run: string;
  grant: string;
  step: string;
  tools: string[];
  token: string;
  expires_at: string;
  /** When the first of its tools lapses. */
  renew_at: string;
}

export interface RunState {
  run: string;
  agent: string;
  user: string;
  tenant?: string;
  purpose?: string;
  state: "active" | "ended" | "revoked";
  step: string;
  next: string[];
  grant: string;
  inputs: Inputs;
  /** What the run has read, and the call that brought each. */
  labels: HeldLabel[];
  /** Plans that wait for a person or, approved, for their call. */
  open_plans: string[];
  started_at: string;
  ended_at?: string;
}

/** A request as a door passes it on. The broker validates it, so that a bad one is recorded too. */
export interface Petition {
  agent: string;
  body: unknown;
  idempotencyKey?: string;
  /** The only tenant that the orchestrator may serve. */
  tenant?: string;
  /** From a door that has verified the user's token itself. */
  proven?: ProvenUser;
}

/** The run as it would be with a new grant. */
interface Move {
  run: Omit<Run, "grant">;
  requested?: AllowSpec;
  replaces?: string;
  /** Their login and token become the run's. */
  proven?: ProvenUser;
}

/** What is known about a request so far, for the record of its refusal. */
type Known = Pick<GrantRefusedRecord, "agent" | "run" | "grant" | "user" | "step">;

const MOST_ATTEMPTS = 8;

/** Starts runs, moves them between steps, and decides each grant afresh. */
export class Broker {
  constructor(
    private readonly store: Store,
    private readonly tokens: Tokens,
    private readonly scopes: Scopes,
    private readonly plans: PlanBook,
    private readonly users: RunUsers,
    private readonly policy: () => Policy,
  ) {}

  startRun(petition: Petition, hosted?: Run["hosted"]): Promise<IssuedGrant> {
    return this.#decide("start", petition, undefined, async (policy, known) => {
      const {
        user_token,
        inputs,
        purpose,
        allow,
        dpop_jkt: jkt,
        ...named
      } = readRequest(startRequest, petition.body);
      const proven = petition.proven ?? (await this.users.prove(user_token));
      const person = personOf(named, proven);
      const agent = policy.agent(petition.agent);
      Object.assign(known, { user: person.user, step: agent.start });
      const actor = { agent: agent.name, ...person };
      // Only a name that is taken on the orchestrator's word gets the orchestrator's tenant.
      if (!proven) actor.tenant ??= petition.tenant;
      actor.tenant = policy.identify(actor).tenant;
      if (petition.tenant !== undefined && actor.tenant !== petition.tenant)
        throw new RequestError(
          "user_not_allowed",
          `This credential serves only the tenant "${petition.tenant}".`,
        );
      if (hosted && (await this.store.grants.hostedRuns(hosted.key)).length > 0)
        throw new RequestError("conflict", "Another client has just started this run.");
      const run = { ...actor, id: newId("run"), hosted, jkt, purpose, step: agent.start, startedAt: now() };
      return { run: { ...run, inputs: addInputs(agent, {}, inputs) }, requested: allow, proven };
    });
  }

  enterStep(runId: string, petition: Petition): Promise<IssuedGrant> {
    return this.#decide("step", petition, runId, async (policy, known) => {
      const run = await this.ownRun(petition.agent, runId, known);
      const { step, inputs, allow, user_token } = readRequest(stepRequest, petition.body);
      known.step = step;
      const current = policy.step(run.agent, run.step);
      if (step !== run.step && !current.next.includes(step)) {
        const choices = [run.step, ...current.next].join(", ");
        throw new RequestError(
          "step_not_allowed",
          `"${step}" cannot follow ${run.step}. Choose from: ${choices}.`,
          current.source,
        );
      }
      const moved = { ...run, step, inputs: addInputs(policy.agent(run.agent), run.inputs, inputs) };
      const proven = newerLogin(run, await this.users.prove(user_token));
      return { run: moved, requested: allow, replaces: run.grant, proven };
    });
  }

  renew(runId: string, petition: Petition): Promise<IssuedGrant> {
    return this.#decide("renew", petition, runId, async (_policy, known) => {
      const run = await this.ownRun(petition.agent, runId, known);
      const { user_token } = readRequest(renewRequest, petition.body);
      const proven = newerLogin(run, petition.proven ?? (await this.users.prove(user_token)));
      const requested = (await this.store.grants.grant(run.grant))?.requested as AllowSpec | undefined;
      return { run, requested, replaces: run.grant, proven };
    });
  }

  async describeRun(agent: string, runId: string): Promise<RunState> {
    const { id, user, tenant, purpose, step, grant, inputs, startedAt, endedAt } = await this.ownRun(
      agent,
      runId,
    );
    const revoked = (await this.store.grants.revocations()).some(
      (target) => target.kind === "run" && target.id === id,
    );
    return {
      run: id,
      agent,
      user,
      tenant,
      purpose,
      state: endedAt ? "ended" : revoked ? "revoked" : "active",
      step,
      next: this.policy().agents.get(agent)?.steps.get(step)?.next ?? [],
      grant,
      inputs,
      labels: await this.store.calls.labels([id]),
      open_plans: (await this.store.plans.list({ run: id, open: true }))
        .filter((plan) => ["pending", "approved"].includes(stateOf(plan, now())))
        .map(({ content }) => content.plan),
      started_at: rfc3339(startedAt),
      ended_at: endedAt ? rfc3339(endedAt) : undefined,
    };
  }

  async endRun(agent: string, runId: string): Promise<void> {
    await endRun(this.plans, await this.ownRun(agent, runId));
  }

  /** Another agent's run looks like none. */
  async ownRun(agent: string, runId: string, known: Known = {}): Promise<Run> {
    const run = await this.store.grants.run(runId);
    if (run?.agent !== agent)
      throw new RequestError("not_found", `${agent} has no run ${shorten(runId, 64)}.`);
    Object.assign(known, { run: run.id, user: run.user, step: run.step });
    return run;
  }

  async #decide(
    cause: GrantRecord["cause"],
    { agent, body, idempotencyKey, tenant }: Petition,
    runId: string | undefined,
    plan: (policy: Policy, known: Known) => Promise<Move>,
  ): Promise<IssuedGrant> {
    const policy = this.policy();
    const claim = claimFor(`agent:${agent}:${tenant ?? ""}`, idempotencyKey, [cause, runId, body]);
    const known: Known = { agent };
    return this.recordingRefusal(known, async () => {
      for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        const earlier = await earlierReply(this.store.grants, claim);
        const issued = await (earlier
          ? this.present(earlier)
          : this.#issue(policy, cause, await plan(policy, known), claim));
        if (issued) return issued;
      }
      throw new RequestError("conflict", "Other requests keep changing this run. Try again.");
    });
  }

  async recordingRefusal<Issued>(known: Known, decide: () => Promise<Issued>): Promise<Issued> {
    try {
      return await decide();
    } catch (error) {
      if (error instanceof RequestError) {
        const { code, message: reason, rule } = error;
        const decision = newId("dec");
        await this.store.journal.append({
          kind: "grant_refused",
          decision,
          ...known,
          code,
          reason,
          rule,
          policy: this.policy().version,
        });
      }
      throw error;
    }
  }

  /** Undefined if another request got in first, and the decision must be made again. */
  async #issue(
    policy: Policy,
    cause: GrantRecord["cause"],
    { run: moved, requested, replaces, proven }: Move,
    claim?: Claim,
  ): Promise<IssuedGrant | undefined> {
    const step = policy.step(moved.agent, moved.step);
    if (!moved.jkt && policy.agent(moved.agent).needsDpop)
      throw new RequestError(
        "forbidden",
        `${moved.agent} requires DPoP. Start the run with dpop_jkt, your key's thumbprint.`,
      );
    const login = proven?.login ?? moved.login;
    if (login && login.holdsUntil <= now())
      throw new RequestError("login_expired", "The user's login has expired. Send a newer user_token.");
    // Without a login, a hosted run is the operating-system account's own.
    if (!login && !moved.hosted) checkAsserted(policy.config, policy.agent(moved.agent), moved.user);
    const types = step.references.filter((reference) => reference.startsWith(FOUND));
    const ids = await Promise.all(
      types.map(async (name) => [name, await this.store.grants.found(moved.id, name.slice(FOUND.length))]),
    );
    const run = { ...moved, login, found: ids.length > 0 ? Object.fromEntries(ids) : undefined };
    const scope = policy.scopeFor(run, step, bindingsOf(run), requested);
    const issuedAt = now();
    const grant: Grant = {
      id: newId("grt"),
      run: run.id,
      agent: run.agent,
      user: run.user,
      tenant: run.tenant,
      login,
      step: step.name,
      purpose: run.purpose,
      budget: policy.agent(run.agent).budget?.id,
      policy: policy.version,
      tokenId: newId("tok"),
      jkt: run.jkt,
      scopeHash: scope.hash,
      requested,
      issuedAt,
      expiresAt: Math.min(issuedAt + step.ttlMs, login?.holdsUntil ?? Infinity),
    };
    const once = claim && { ...claim, reply: grant.id };
    const record = grantRecord(grant, scope, cause, step.source);
    // Signing overlaps the commit. The token leaves only if the commit succeeds.
    const [verdict, token] = await Promise.all([
      this.store.grants.issue({
        run: { ...run, grant: grant.id },
        grant,
        scope,
        replaces,
        keepsChildren: cause === "renew",
        once,
        record,
      }),
      this.tokens.signGrant(grant, scope),
    ]);
    switch (verdict.kind) {
      case "issued":
        if (proven) await this.users.tokens.keep(run.id, proven);
        return issuedGrant(grant, scope, verdict.standing, token);
      case "revoked":
        throw new RequestError("revoked", `The ${verdict.by.kind} ${verdict.by.id} is revoked.`);
      case "run_ended":
        throw new RequestError("run_ended", "This run has ended.");
      case "superseded":
        throw superseded();
      case "overtaken":
        return undefined;
    }
  }

  /** A stored grant, with its token. */
  async present(grantId: string): Promise<IssuedGrant> {
    const grant = (await this.store.grants.grant(grantId)) as Grant;
    const scope = await this.scopes.get(grant.scopeHash);
    return issuedGrant(
      grant,
      scope,
      await this.store.grants.standing(grantId),
      await this.tokens.signGrant(grant, scope),
    );
  }
}

function issuedGrant(
  grant: Grant,
  scope: SealedScope,
  { revokedServers }: Standing,
  token: string,
): IssuedGrant {
  const permits = [...scope.permits.values()].filter(({ tool }) => !revokedServers.includes(serverOf(tool)));
  const firstLapse = permits.reduce(
    (first, permit) => Math.min(first, grant.issuedAt + permit.ttl_ms),
    grant.expiresAt,
  );
  return {
    run: grant.run,
    grant: grant.id,
    step: grant.step,
    tools: permits.map(({ tool }) => tool),
    token,
    expires_at: rfc3339(grant.expiresAt),
    renew_at: rfc3339(firstLapse),
  };
}
