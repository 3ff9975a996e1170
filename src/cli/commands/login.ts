import { type Launch, resolveLaunch } from "../../config/launch.ts";
import { loadConfig } from "../../config/load.ts";
import { collectProblems, suggest } from "../../config/problems.ts";
import { stateFolderOf } from "../../config/state.ts";
import { variablesOf } from "../../config/stored-secrets.ts";
import { own } from "../../model/json.ts";
import { RequestError } from "../../model/request-error.ts";
import { Redactor } from "../../model/secrets.ts";
import { messageOf, shorten } from "../../model/text.ts";
import { MINUTE_MS } from "../../model/time.ts";
import { awaitRedirect } from "../../upstreams/oauth/redirect.ts";
import { type Credential, Vault } from "../../upstreams/oauth/vault.ts";
import { type CommonOptions, EXIT, print, usageError } from "../output.ts";
import { withState } from "../with-state.ts";

const WAIT_MS = 10 * MINUTE_MS;

export async function login(options: CommonOptions & { port: number }, server: string): Promise<void> {
  const redactor = new Redactor();
  const { target } = launchOf(options.config, server, redactor);
  if (target.kind !== "url" || !target.oauth) {
    throw usageError(
      `The server ${server} takes no login.`,
      "A login is for a `url` server that has no Authorization header.",
    );
  }
  const { authorize } = await import("../../upstreams/oauth/flows.ts");
  await withState(options, async ({ store, folder }) => {
    const vault = new Vault(store.credentials, folder);
    // A bad key should fail before the person has gone through the pages.
    vault.key();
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
    await store.credentials.save(server, await vault.seal(credential));
    await print(options, { server, logged_in: true }, `Logged in to ${server}.`);
  });
}

export async function logout(options: CommonOptions, server: string): Promise<void> {
  const removed = await withState(options, ({ store }) => store.credentials.remove(server));
  await print(
    options,
    { server, removed },
    removed ? `Logged out of ${server}.` : `There is no login to ${server}.`,
  );
  if (!removed) process.exitCode = EXIT.finding;
}

/** Needs the variables of this server alone. */
function launchOf(file: string, server: string, redactor: Redactor): Launch {
  const config = loadConfig(file);
  const { servers } = config.spec;
  if (!own(servers, server))
    throw usageError(
      `There is no server "${server}".`,
      suggest(server, Object.keys(servers), "Define it under `servers`."),
    );
  return collectProblems(config.placeOf, (report) =>
    resolveLaunch(config, server, variablesOf(stateFolderOf(() => config.spec.name)), redactor, report),
  );
}

async function show(options: CommonOptions, server: string, { href }: URL): Promise<void> {
  await print(options, { url: href }, `To log in to ${server}, open:`, href);
  if (!process.stdout.isTTY || options.json) return;
  const { default: open } = await import("open");
  // The address is on the screen for a machine without a browser.
  await open(href).catch(() => {});
}
