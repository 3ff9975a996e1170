import type { Side } from "../../config/credential-schema.ts";
import { type Launch, resolveLaunch, type UrlTarget } from "../../config/launch.ts";
import { type Config, loadConfig } from "../../config/load.ts";
import { collectProblems, suggest } from "../../config/problems.ts";
import { withSecrets } from "../../config/secret-sources.ts";
import { stateFolderOf } from "../../config/state.ts";
import { variablesOf } from "../../config/stored-secrets.ts";
import { own } from "../../model/json.ts";
import { RequestError } from "../../model/request-error.ts";
import { Redactor } from "../../model/secrets.ts";
import { messageOf, shorten } from "../../model/text.ts";
import { MINUTE_MS } from "../../model/time.ts";
import { type LoginName, loginCommand, loginKey } from "../../upstreams/oauth/login-name.ts";
import { awaitRedirect } from "../../upstreams/oauth/redirect.ts";
import { type Credential, Vault } from "../../upstreams/oauth/vault.ts";
import { type CommonOptions, EXIT, print, usageError } from "../output.ts";
import { type PersonOptions, personOf } from "../person.ts";
import { withState } from "../with-state.ts";

const WAIT_MS = 10 * MINUTE_MS;

type LoginOptions = CommonOptions & PersonOptions & { for?: Side };

export async function login(options: LoginOptions & { port: number }, server: string): Promise<void> {
  const redactor = new Redactor();
  const config = loadConfig(options.config);
  const name = nameOf(options, server, () => config);
  const target = targetOf(launchOf(config, server, redactor), name);
  const { authorize } = await import("../../upstreams/oauth/flows.ts");
  await withState(options, async ({ store, sealer }) => {
    const vault = new Vault(store.credentials, sealer);
    const redirect = await awaitRedirect(options.port, WAIT_MS);
    let credential: Credential;
    try {
      credential = await authorize(target, redirect, redactor, (page) => show(options, server, page));
    } catch (error) {
      const cause = shorten(redactor.text(messageOf((error as Error).cause ?? error)), 500);
      throw new RequestError("forbidden", `The login to ${server} failed: ${cause}`);
    } finally {
      redirect.close();
    }
    await store.credentials.save(loginKey(name), await vault.seal({ ...credential, owner: loginKey(name) }));
    await print(options, { ...name, logged_in: true }, `Logged in to ${describe(name)}.`);
  });
}

export async function logout(options: LoginOptions, server: string): Promise<void> {
  const name = nameOf(options, server, () => loadConfig(options.config));
  const removed = await withState(options, ({ store }) => store.credentials.remove(loginKey(name)));
  await print(
    options,
    { ...name, removed },
    removed ? `Logged out of ${describe(name)}.` : `There is no login to ${describe(name)}.`,
  );
  if (!removed) process.exitCode = EXIT.finding;
}

function nameOf(options: LoginOptions, server: string, config: () => Config): LoginName {
  const person = personOf(options, config);
  return { server, side: options.for, user: person?.user, tenant: person?.tenant };
}

function describe({ server, side, user, tenant }: LoginName): string {
  return [server, side && `for ${side}`, user && `as ${user}`, tenant && `of ${tenant}`]
    .filter(Boolean)
    .join(" ");
}

/** Refuses a login that no call would use. */
function targetOf(launch: Launch, { server, side, user }: LoginName): UrlTarget {
  const targets = [launch.target, launch.writes?.launch.target].filter(
    (target): target is UrlTarget => target?.kind === "url" && target.oauth !== undefined,
  );
  const meant = targets.find(
    ({ oauth }) => oauth?.side === side && Boolean(oauth?.perUser) === Boolean(user),
  );
  if (meant) return meant;
  if (targets.length === 0)
    throw usageError(
      `The server ${server} takes no login.`,
      "A login is for a `url` server that has no other credential.",
    );
  const commands = targets.map(
    ({ oauth }) =>
      `\`${loginCommand({ server, side: oauth?.side, user: oauth?.perUser ? "USER" : undefined })}\``,
  );
  throw usageError(
    `The server ${server} takes no such login.`,
    `Run ${[...new Set(commands)].join(" or ")}.`,
  );
}

/** Needs the variables of this server alone. */
function launchOf(config: Config, server: string, redactor: Redactor): Launch {
  const { servers } = config.spec;
  if (!own(servers, server))
    throw usageError(
      `There is no server "${server}".`,
      suggest(server, Object.keys(servers), "Define it under `servers`."),
    );
  const variables = withSecrets(config, variablesOf(stateFolderOf(() => config.spec.name)), redactor);
  return collectProblems(config.placeOf, (report) =>
    resolveLaunch(config, server, variables, redactor, report),
  );
}

async function show(options: CommonOptions, server: string, { href }: URL): Promise<void> {
  await print(options, { url: href }, `To log in to ${server}, open:`, href);
  if (!process.stdout.isTTY || options.json) return;
  const { default: open } = await import("open");
  // The address is on the screen for a machine without a browser.
  await open(href).catch(() => {});
}
