import type { ProvenUser } from "../broker/identity/users.ts";
import { Capability } from "../gateway/capability.ts";
import type { Grant, Inputs, Run, SealedScope } from "../model/grant.ts";
import { sha256 } from "../model/ids.ts";
import { canonicalJson } from "../model/json.ts";
import { supersedes } from "../model/login.ts";
import { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { messageOf } from "../model/text.ts";
import type { Step } from "../policy/workflow.ts";
import { now } from "../store/clock.ts";
import type { Deployment } from "./deployment.ts";

/** What a hosted run is stored by. */
export interface Hosting {
  agent: string;
  user: string;
  tenant?: string;
  workspace: string;
  inputs: Inputs;
}

/** A step that this run could enter, with what it would grant. */
export interface Offer {
  step: Step;
  scope: SealedScope;
}

/** While renewal is refused, as after a revocation, only the client's own requests try again sooner. */
const RETRY_MS = 15_000;

/**
 * Plays the orchestrator for an ordinary MCP client. The run is in the store, so a reconnect resets nothing,
 * and clients with the same user, agent, folder and inputs share it.
 */
export class HostedRun {
  capability!: Capability;
  onChange: ((capability: Capability) => void) | undefined;
  readonly #key: string;
  #renewAt = 0;
  #quietUntil = 0;
  #refreshing: Promise<void> | undefined;

  private constructor(
    private readonly deployment: Deployment,
    private readonly hosting: Hosting,
    private proven: ProvenUser | undefined,
  ) {
    this.#key = sha256(canonicalJson(hosting));
  }

  static async attach(deployment: Deployment, hosting: Hosting, proven?: ProvenUser): Promise<HostedRun> {
    const hosted = new HostedRun(deployment, hosting, proven);
    const run = await hosted.#stored();
    if (run && (await hosted.#hasLapsed(run))) await deployment.broker.endRun(run.agent, run.id);
    await hosted.#refresh();
    return hosted;
  }

  /** For a remote client's token. If it is the issuer's latest word, the next request gets a grant under it. */
  offerLogin(proven: ProvenUser): void {
    if (supersedes(proven.login, this.proven?.login, now())) this.proven = proven;
  }

  /** A live grant or, where none can be had, the last one, under which calls are refused and recorded. */
  async current(): Promise<Capability> {
    if (!(await this.#isFresh(this.capability))) {
      this.#refreshing ??= this.#refresh().finally(() => {
        this.#refreshing = undefined;
      });
      await this.#refreshing;
    }
    return this.capability;
  }

  /** Renews the grant while the client is quiet. */
  async keepAlive(): Promise<void> {
    if (now() < this.#quietUntil) return;
    await this.current().catch((error: unknown) => {
      this.#quietUntil = now() + RETRY_MS;
      this.deployment.site.log(messageOf(error));
    });
  }

  async enter(step: string): Promise<void> {
    const { agent, run } = this.capability.grant;
    await this.#adopt((await this.deployment.broker.enterStep(run, { agent, body: { step } })).grant);
  }

  /** Those of the steps whose inputs are set. */
  offers(steps: string[]): Offer[] {
    const { policy, grant } = this.capability;
    return [...new Set(steps)].flatMap((name) => {
      try {
        const step = policy.step(grant.agent, name);
        return { step, scope: policy.scopeFor(grant, step, this.hosting.inputs, undefined, true) };
      } catch (error) {
        if (error instanceof RequestError) return [];
        throw error;
      }
    });
  }

  async #stored(): Promise<Run | undefined> {
    return (await this.deployment.site.state.store.grants.hostedRuns(this.#key))[0];
  }

  /** A connected client keeps renewing, so the last grant tells when one was last there. */
  async #hasLapsed(run: Run): Promise<boolean> {
    const { grants, plans } = this.deployment.site.state.store;
    const agent = this.deployment.policy.agent(run.agent);
    if (!agent.steps.has(run.step)) return true;
    const idleMs = now() - ((await grants.grant(run.grant))?.expiresAt ?? 0);
    return idleMs > agent.idleMs && (await plans.list({ run: run.id, open: true })).length === 0;
  }

  async #isFresh(capability: Capability): Promise<boolean> {
    capability.learn(await this.deployment.site.state.store.grants.standing(capability.grant.id));
    if (
      capability.standing.ended ||
      capability.policy !== this.deployment.policy ||
      now() >= this.#renewAt ||
      (this.proven && supersedes(this.proven.login, capability.grant.login, now()))
    )
      return false;
    // A restored server comes back only with a new grant.
    const lost = capability.standing.revokedServers;
    const revocations = lost.length > 0 ? await this.deployment.site.state.store.grants.revocations() : [];
    return lost.every((server) => revocations.some(({ kind, id }) => kind === "server" && id === server));
  }

  async #refresh(): Promise<void> {
    const { broker, policy } = this.deployment;
    const { agent, user, inputs, workspace } = this.hosting;
    const { proven } = this;
    const run = await this.#stored();
    const policyIsNew = this.capability?.policy !== policy;
    if (run) {
      await this.#adopt(run.grant);
      // Only once for each policy, or two clients with different files would take turns to renew.
      const outdated = policyIsNew && this.capability.grant.policy !== policy.version;
      if (!outdated && (await this.#isFresh(this.capability))) return;
    }
    try {
      const issued = run
        ? broker.renew(run.id, { agent, body: {}, proven })
        : broker.startRun({ agent, body: { user, inputs }, proven }, { key: this.#key, workspace });
      await this.#adopt((await issued).grant);
    } catch (error) {
      if (error instanceof RequestError && (error.code === "conflict" || error.code === "run_ended"))
        return this.#refresh();
      if (!(error instanceof RequestError) || !this.capability) throw error;
      this.#quietUntil = now() + RETRY_MS;
    }
  }

  async #adopt(grantId: string): Promise<void> {
    const { site, authenticator, scopes, policy } = this.deployment;
    const grant = (await site.state.store.grants.grant(grantId)) as Grant;
    try {
      this.capability = await authenticator.load(grant);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // It came from another configuration, and has just been ended. Another client may be running that one.
      this.capability = new Capability(grant, await scopes.get(grant.scopeHash), policy);
      this.#quietUntil = now() + RETRY_MS;
    }
    const shortestMs = [...this.capability.scope.permits.values()].reduce(
      (least, { ttl_ms }) => Math.min(least, ttl_ms),
      grant.expiresAt - grant.issuedAt,
    );
    // A renewal cannot outlast the login, so there is no use in making one early.
    const endsWithLogin = grant.issuedAt + shortestMs === grant.login?.holdsUntil;
    this.#renewAt = grant.issuedAt + (endsWithLogin ? 1 : 0.75) * shortestMs;
    this.onChange?.(this.capability);
  }
}
