import { resolveDecisionPoints } from "../config/decision-points.ts";
import { type Launch, resolveLaunches } from "../config/launch.ts";
import { type Config, loadConfig } from "../config/load.ts";
import {
  type NoticeTarget,
  resolveNoticeTargets,
  resolveReviewers,
  type WebhookTarget,
} from "../config/notice-targets.ts";
import { withSecrets } from "../config/secret-sources.ts";
import { stateFolderOf } from "../config/state.ts";
import { variablesOf } from "../config/stored-secrets.ts";
import type { Variables } from "../config/variables.ts";
import { Redactor } from "../model/secrets.ts";
import { makeVisible } from "../model/text.ts";
import { DecisionPoint } from "../policy/layers/authzen.ts";
import { checkFunctions, type Functions } from "../upstreams/function.ts";
import { Vault } from "../upstreams/oauth/vault.ts";
import { Upstreams } from "../upstreams/upstreams.ts";
import { followSecretFiles } from "./secret-rotation.ts";
import { State } from "./state.ts";

export interface SiteOptions {
  /** The path of remit.yaml. */
  config: string;
  /** Default: REMIT_STATE, else a folder named after the deployment in the user's data folder. */
  state?: string;
  /** Refuse to make a new, empty state. */
  mustExist?: boolean;
  /** What `${NAME}` refers to, before the state folder's secrets. Default: the process's environment. */
  variables?: Variables;
  /** Further files that no path argument may change. */
  protect?: string[];
  /** The tools of the servers that are written `functions: true`. */
  functions?: Functions;
  /** For a command that has no runs: where the token to exchange comes from. */
  userTokenOf?: (run: string) => Promise<string | undefined>;
  /** Default: standard error. */
  log?: (line: string) => void;
}

/** A configuration with its secrets, state and servers, before any policy is in force. */
export interface Site {
  config: Config;
  launches: ReadonlyMap<string, Launch>;
  noticeTargets: ReadonlyMap<string, NoticeTarget>;
  decisionPoints: DecisionPoint[];
  reviewers: ReadonlyMap<string, WebhookTarget>;
  redactor: Redactor;
  protect: string[];
  state: State;
  upstreams: Upstreams;
  log(line: string): void;
  /** Closes all but the state, which the next version goes on with. */
  release(): Promise<void>;
  close(): Promise<void>;
}

export async function openSite(options: SiteOptions): Promise<Site> {
  const config = loadConfig(options.config);
  const state = await openState(config, options);
  try {
    return siteOn(state, config, options);
  } catch (error) {
    await state.close();
    throw error;
  }
}

export function openState({ spec }: Config, options: SiteOptions): Promise<State> {
  return State.open(
    stateFolderOf(() => spec.name, options.state),
    options,
  );
}

export function siteOn(state: State, config: Config, options: SiteOptions): Site {
  if (options.functions) checkFunctions(config, options.functions);
  const redactor = new Redactor();
  const variables = withSecrets(config, variablesOf(state.folder, options.variables), redactor);
  const launches = resolveLaunches(config, variables, redactor);
  const noticeTargets = resolveNoticeTargets(config, variables, redactor);
  const decisionPoints = resolveDecisionPoints(config, variables, redactor).map(
    (target) => new DecisionPoint(target),
  );
  const reviewers = resolveReviewers(config, variables, redactor);
  const write = options.log ?? ((line: string) => process.stderr.write(`${line}\n`));
  const log = (line: string): void => void write(makeVisible(redactor.text(line)));
  const vault = new Vault(state.store.credentials, state.sealer);
  const upstreams = new Upstreams(
    launches.values(),
    { limits: config.spec.limits, redactor, vault, log, userTokenOf: options.userTokenOf },
    options.functions,
  );
  const stopFollowing = followSecretFiles({ config, launches, redactor, upstreams, log }, variables);
  const release = async (): Promise<void> => {
    stopFollowing();
    await Promise.all([upstreams, ...decisionPoints].map((part) => part.close()));
  };
  return {
    config,
    launches,
    noticeTargets,
    decisionPoints,
    reviewers,
    protect: options.protect ?? [],
    redactor,
    state,
    upstreams,
    log,
    release,
    close: () => release().then(() => state.close()),
  };
}
