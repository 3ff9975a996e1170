import { existsSync, unwatchFile, watchFile } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { PlanBook } from "../broker/approvals/plan-book.ts";
import { Broker } from "../broker/broker.ts";
import { Delegations } from "../broker/delegations.ts";
import { ServiceTokens } from "../broker/oauth/service-tokens.ts";
import { Scopes } from "../broker/scopes.ts";
import { Tokens } from "../broker/tokens.ts";
import { programFiles } from "../config/launch.ts";
import { type Config, loadConfig } from "../config/load.ts";
import type { Pins } from "../config/lock.ts";
import { Anomalies } from "../gateway/anomalies.ts";
import { Authenticator } from "../gateway/authenticate.ts";
import { DirectCalls } from "../gateway/direct-calls.ts";
import { isAsPinned } from "../gateway/drift.ts";
import { Evidence } from "../gateway/evidence.ts";
import { Gateway } from "../gateway/gateway.ts";
import { OwnFiles } from "../gateway/own-files.ts";
import { Pipeline } from "../gateway/pipeline.ts";
import { Planner } from "../gateway/planner.ts";
import { NewRecipientsStage } from "../gateway/stages/new-recipients.ts";
import { PolicyStage } from "../gateway/stages/policies.ts";
import { QueryStage } from "../gateway/stages/query.ts";
import { ReleaseStage } from "../gateway/stages/release.ts";
import { ScreenStage } from "../gateway/stages/screen.ts";
import { listSome, messageOf, plural } from "../model/text.ts";
import type { Courier } from "../notices/courier.ts";
import { contentOf, Policy } from "../policy/policy.ts";
import { applyPolicy, isUnseen, readApplied, type Version } from "./applied.ts";
import { sendCapabilities } from "./call-capabilities.ts";
import { Identities } from "./identities.ts";
import { pinsFrom, readPins, rememberPins, writeLock } from "./pins.ts";
import { openState, type Site, type SiteOptions, siteOn } from "./site.ts";
import type { State } from "./state.ts";

const CHECKPOINT_EVERY_MS = 5000;
const LOCK_POLL_MS = 500;
/** A server that takes longer is compared with its pins when it does answer, before any call reaches it. */
const SURVEY_MS = 5000;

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
  readonly serviceTokens: ServiceTokens;
  readonly directCalls: DirectCalls;
  /** The public URL, for audiences and metadata. Without `url` in the file, it is set on listening. */
  url: string | undefined;
  readonly #anomalies: Anomalies;
  #courier: Courier | undefined;
  readonly #checkpoints: NodeJS.Timeout;

  private constructor(
    readonly site: Site,
    public policy: Policy,
    hashKey: string,
    private readonly options: SiteOptions,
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
    this.authenticator = new Authenticator(this.tokens, store, this.scopes, current);
    const evidence = new Evidence(hashKey, redactor);
    this.evidence = evidence;

    this.#anomalies = new Anomalies(store, config.spec, log);
    const stages = [
      new QueryStage(config, upstreams, evidence),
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

    this.serviceTokens = new ServiceTokens(store, state.keyring, () => this.url ?? this.tokens.issuer);
    this.directCalls = new DirectCalls(store, this.serviceTokens, this.authenticator, this.gateway, current);
    sendCapabilities(config.spec, upstreams, this.serviceTokens);

    this.#checkpoints = setInterval(
      () => state.keepUp(CHECKPOINT_EVERY_MS).catch(this.#complain),
      CHECKPOINT_EVERY_MS,
    ).unref();
    watchFile(config.lockPath, { interval: LOCK_POLL_MS, persistent: false }, this.#followLock);
  }

  /** Opens the files, or the applied version if that has replaced them. It stays at that version: see Node. */
  static async open(given: SiteOptions): Promise<Deployment> {
    const own = loadConfig(given.config);
    // Whoever could edit these files would have the next start apply them.
    const ownPaths = own.sources.map(({ path }) => path);
    const options = { ...given, protect: [...(given.protect ?? []), ...ownPaths, own.lockPath] };
    const state = await openState(own, options);
    try {
      const { settings } = state.store;
      const applied = await readApplied(settings, own.folder);
      if (!applied || (await isUnseen(own, settings)))
        return await Deployment.#build(state, own, options, applied ? applyOwn : registerOwn);
      const deployment = await Deployment.#following(state, applied, options);
      if (contentOf(own, (await readPins(own, settings)) ?? new Map()) !== deployment.policy.content)
        deployment.site.log(
          `Following the applied configuration, ${applied.id}, not the files here. \`remit apply\` puts those in force.`,
        );
      return deployment;
    } catch (error) {
      await state.close();
      throw error;
    }
  }

  /** On a site that the caller has put together. It reads no pins, and writes no file beside the configuration. */
  static async on(site: Site, policy: Policy): Promise<Deployment> {
    const deployment = new Deployment(site, policy, await site.state.hashKey(), {
      config: site.config.main.path,
    });
    unwatchFile(site.config.lockPath, deployment.#followLock);
    return deployment;
  }

  /** The version that is applied now, on the same state. Retire one of the two, and close the other. */
  async successor(): Promise<Deployment> {
    const { state, config } = this.site;
    const applied = (await readApplied(state.store.settings, config.folder)) as Version;
    return Deployment.#following(state, applied, this.options);
  }

  static #following(state: State, { config, pins }: Version, options: SiteOptions): Promise<Deployment> {
    return Deployment.#build(
      state,
      config,
      options,
      async ({ launches }) => new Policy(config, launches, pins),
    );
  }

  static async #build(
    state: State,
    config: Config,
    options: SiteOptions,
    policyOf: (site: Site) => Promise<Policy>,
  ): Promise<Deployment> {
    let deployment: Deployment | undefined;
    const site = siteOn(state, config, {
      ...options,
      userTokenOf: async (run) => deployment?.userTokenOf(run),
    });
    try {
      deployment = new Deployment(site, await policyOf(site), await state.hashKey(), options);
      await deployment.#anomalies.load();
      if (site.noticeTargets.size > 0) {
        const { Courier } = await import("../notices/courier.ts");
        deployment.#courier = new Courier(state.store.outbox, site.noticeTargets, site.log);
      }
      return deployment;
    } catch (error) {
      await (deployment?.retire() ?? site.release());
      throw error;
    }
  }

  /** Compares the servers that answer in time with the pins, and says which tools are withheld. */
  async surveyServers(): Promise<void> {
    const { config, upstreams, log } = this.site;
    await Promise.race([upstreams.survey(), sleep(SURVEY_MS, undefined, { ref: false })]);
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
    await this.retire();
    await this.site.state.checkpoint().catch(this.#complain);
    await this.site.state.close();
  }

  /** Closes all but the state. */
  async retire(): Promise<void> {
    clearInterval(this.#checkpoints);
    unwatchFile(this.site.config.lockPath, this.#followLock);
    await Promise.all([this.site.release(), this.#courier?.close(), this.#anomalies.close()]);
  }

  readonly #followLock = async (): Promise<void> => {
    try {
      if (await this.site.state.store.settings.get("applied")) return;
      const pins = await readPins(this.site.config, this.site.state.store.settings);
      if (!pins || !existsSync(this.site.config.lockPath)) return;
      this.policy = await register(this.site, pins);
    } catch (error) {
      this.#complain(error);
    }
  };

  readonly #complain = (error: unknown): void => this.site.log(messageOf(error));
}

async function registerOwn(site: Site): Promise<Policy> {
  const { config, state, upstreams } = site;
  return register(
    site,
    (await readPins(config, state.store.settings)) ?? pinsFrom(config, await upstreams.survey()),
  );
}

async function applyOwn(site: Site): Promise<Policy> {
  const { config, launches, state, log } = site;
  const policy = new Policy(config, launches, (await readPins(config, state.store.settings)) as Pins);
  const ended = await applyPolicy(site, policy, "a starting node");
  log(
    `These files are new, and are now applied as ${policy.version}. That ended ${plural(ended ?? 0, "live grant")}.`,
  );
  return policy;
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
