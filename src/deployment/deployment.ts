import { existsSync, unwatchFile, watchFile } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { PlanBook } from "../broker/approvals/plan-book.ts";
import { Broker } from "../broker/broker.ts";
import { Delegations } from "../broker/delegations.ts";
import { Scopes } from "../broker/scopes.ts";
import { Tokens } from "../broker/tokens.ts";
import { programFiles } from "../config/launch.ts";
import type { Pins } from "../config/lock.ts";
import { Anomalies } from "../gateway/anomalies.ts";
import { Authenticator } from "../gateway/authenticate.ts";
import { isAsPinned } from "../gateway/drift.ts";
import { Evidence } from "../gateway/evidence.ts";
import { Gateway } from "../gateway/gateway.ts";
import { OwnFiles } from "../gateway/own-files.ts";
import { Pipeline } from "../gateway/pipeline.ts";
import { Planner } from "../gateway/planner.ts";
import { NewRecipientsStage } from "../gateway/stages/new-recipients.ts";
import { PolicyStage } from "../gateway/stages/policies.ts";
import { ReleaseStage } from "../gateway/stages/release.ts";
import { ScreenStage } from "../gateway/stages/screen.ts";
import { listSome, messageOf } from "../model/text.ts";
import type { Courier } from "../notices/courier.ts";
import { Policy } from "../policy/policy.ts";
import { Identities } from "./identities.ts";
import { pinsFrom, readPins, rememberPins, writeLock } from "./pins.ts";
import { openSite, type Site, type SiteOptions } from "./site.ts";

const CHECKPOINT_EVERY_MS = 5000;
const LOCK_POLL_MS = 500;

/** Broker and gateway, put together for one configuration. Every door opens onto one of these. */
export class Deployment {
  readonly tokens: Tokens;
  readonly identities: Identities;
  readonly scopes: Scopes;
  readonly broker: Broker;
  readonly delegations: Delegations;
  readonly authenticator: Authenticator;
  readonly gateway: Gateway;
  readonly evidence: Evidence;
  readonly plans: PlanBook;
  /** The public URL, for audiences and metadata. Without `url` in the file, it is set on listening. */
  url: string | undefined;
  readonly #anomalies: Anomalies;
  #courier: Courier | undefined;
  readonly #checkpoints: NodeJS.Timeout;

  private constructor(
    readonly site: Site,
    public policy: Policy,
    hashKey: string,
  ) {
    const { config, state, upstreams, redactor, log } = site;
    const { store } = state;
    const current = (): Policy => this.policy;
    this.url = config.spec.url;
    this.tokens = new Tokens(state.keyring, config.spec.name);
    this.identities = new Identities(site, this.tokens, () => this.url);
    this.scopes = new Scopes(store.grants);
    this.plans = new PlanBook(store, config.spec);
    this.broker = new Broker(store, this.tokens, this.scopes, this.plans, this.identities.runUsers, current);
    this.delegations = new Delegations(store, this.broker, this.scopes, current);
    this.authenticator = new Authenticator(this.tokens, store.grants, this.scopes, current);
    const evidence = new Evidence(hashKey, redactor);
    this.evidence = evidence;

    this.#anomalies = new Anomalies(store, config.spec, log);
    const stages = [
      new ScreenStage(policy, site.reviewers, log),
      new PolicyStage(store, site.decisionPoints),
      new NewRecipientsStage(store),
      new ReleaseStage(this.plans),
    ];
    const pipeline = new Pipeline(
      store,
      upstreams,
      stages,
      new Planner(this.plans, this.scopes),
      evidence,
      new OwnFiles(config, state.folder, [...programFiles(config, site.launches.values()), ...site.protect]),
    );
    this.gateway = new Gateway({
      store,
      upstreams,
      pipeline,
      anomalies: this.#anomalies,
      evidence,
      limits: policy.limits,
      policy: current,
      log,
    });

    this.#checkpoints = setInterval(
      () => state.keepUp(CHECKPOINT_EVERY_MS).catch(this.#complain),
      CHECKPOINT_EVERY_MS,
    ).unref();
    watchFile(config.lockPath, { interval: LOCK_POLL_MS, persistent: false }, this.#followLock);
  }

  static async open(options: SiteOptions): Promise<Deployment> {
    let deployment: Deployment | undefined;
    const site = await openSite({ ...options, userTokenOf: async (run) => deployment?.userTokenOf(run) });
    try {
      const { config, state, upstreams } = site;
      const pins =
        (await readPins(config, state.store.settings)) ?? pinsFrom(config, await upstreams.survey());
      const policy = await register(site, pins);
      deployment = new Deployment(site, policy, await state.hashKey());
      await deployment.#anomalies.load();
      if (site.noticeTargets.size > 0) {
        const { Courier } = await import("../notices/courier.ts");
        deployment.#courier = new Courier(state.store.outbox, site.noticeTargets, site.log);
      }
      return deployment;
    } catch (error) {
      await site.close();
      throw error;
    }
  }

  /** Compares the servers that answer within `waitMs` with the pins, and says which tools are withheld. */
  async surveyServers(waitMs: number): Promise<void> {
    const { config, upstreams, log } = this.site;
    await Promise.race([upstreams.survey(), sleep(waitMs, undefined, { ref: false })]);
    const seen = Object.keys(config.spec.servers).flatMap((server) => {
      const lastSeen = upstreams.lastSeenOf(server);
      return lastSeen ? [[server, lastSeen] as const] : [];
    });
    pinsFrom(config, new Map(seen), undefined, this.policy.pins);
    const withheld = [...this.policy.catalog.tools.values()].filter(
      (tool) => !isAsPinned(tool, upstreams.get(tool.server, tool.effect).lastSeen),
    );
    if (withheld.length > 0)
      log(`Withheld until \`remit pin\` accepts them: ${listSome(withheld.map(({ id }) => id))}.`);
  }

  /** The token that the run's user last showed, while it holds. It is for their issuer alone. */
  userTokenOf(run: string): Promise<string | undefined> {
    return this.identities.runUsers.tokens.of(run);
  }

  async close(): Promise<void> {
    clearInterval(this.#checkpoints);
    unwatchFile(this.site.config.lockPath, this.#followLock);
    await Promise.all([this.site.upstreams.close(), this.#courier?.close(), this.#anomalies.close()]);
    await this.site.state.checkpoint().catch(this.#complain);
    await this.site.close();
  }

  readonly #followLock = async (): Promise<void> => {
    try {
      const pins = await readPins(this.site.config, this.site.state.store.settings);
      if (!pins || !existsSync(this.site.config.lockPath)) return;
      this.policy = await register(this.site, pins);
    } catch (error) {
      this.#complain(error);
    }
  };

  readonly #complain = (error: unknown): void => this.site.log(messageOf(error));
}

/** Nothing is written until the policy is known to be sound. */
async function register({ config, launches, state, redactor }: Site, pins: Pins): Promise<Policy> {
  const policy = new Policy(config, launches, pins);
  const { settings } = state.store;
  if (pins.size > 0) {
    await rememberPins(pins, settings);
    if (!existsSync(config.lockPath)) writeLock(config, pins);
  }
  await settings.registerPolicy(policy.version, redactor.text(policy.content), {
    kind: "policy",
    policy: policy.version,
  });
  return policy;
}
