/** Finds what is wrong with each server. It calls no tool, and pins nothing. */

import { existsSync } from "node:fs";
import { isIP } from "node:net";
import { type Launch, resolveLaunch } from "../config/launch.ts";
import type { Config } from "../config/load.ts";
import { aboutId, type Pins, sameDefinition } from "../config/lock.ts";
import { ConfigError, type Problem, type Report, suggest } from "../config/problems.ts";
import { withSecrets } from "../config/secret-sources.ts";
import { variablesOf } from "../config/stored-secrets.ts";
import { compileSchema } from "../gateway/schema-compiler.ts";
import { splitPattern } from "../model/hosts.ts";
import { asObject, type JsonObject } from "../model/json.ts";
import { ABOUT_SERVER } from "../model/protocol.ts";
import { Redactor } from "../model/secrets.ts";
import { messageOf, shorten } from "../model/text.ts";
import { describeDuration } from "../model/time.ts";
import { Policy } from "../policy/policy.ts";
import { AddressGuard, AddressRefusal } from "../upstreams/http/addresses.ts";
import { isWebLaunch, type WebLaunch } from "../upstreams/http/server.ts";
import type { Environment } from "../upstreams/mcp/transport.ts";
import { Vault } from "../upstreams/oauth/vault.ts";
import { type Definitions, type Holder, UpstreamFailure } from "../upstreams/upstream.ts";
import { Upstreams } from "../upstreams/upstreams.ts";
import { setupFor, strayLabelKeys } from "./database-setup.ts";
import { aboutServer, readPins } from "./pins.ts";
import type { State } from "./state.ts";

export interface Finding extends Problem {
  code: string;
}

export interface ServerCheckup {
  server: string;
  /** Names only. */
  headers: string[];
  /** How many it offers, if it answered. */
  tools?: number;
  /** What sets up the roles of a database that has findings. */
  sql?: string;
  findings: Finding[];
}

export interface Checkup {
  servers: ServerCheckup[];
  /** About no server in particular. */
  findings: Finding[];
}

const AT_ONCE = 8;

/** The first entry that matches a failure's message applies. */
const REMEDIES = [
  {
    when: /^cannot be started/,
    code: "cannot_start",
    fix: "Install the program, or correct `command` and `cwd`. A full path needs no PATH.",
  },
  {
    when: /^exited/,
    code: "crashed",
    fix: "Run the command by hand. It gets only the variables in `env`, and basics such as PATH.",
  },
  {
    when: /^did not/,
    code: "no_answer",
    fix: "Check that it speaks MCP on this transport and waits for no input. If it is only slow, raise --timeout.",
  },
  {
    when: /^is asked only|^needs the user's/,
    code: "user_needed",
    fix: "Pass --user. For `token_exchange`, also put that user's token in REMIT_USER_TOKEN.",
  },
  { when: /^needs a token/, code: "no_token", fix: "Check `token_url`, the client and its scopes." },
  { when: /^needs a login/, code: "login_needed", fix: "Log in, or give it an Authorization header." },
  {
    when: /status 40[13]$/,
    code: "credential_refused",
    fix: "Check the credential in `headers`, or the login's scopes.",
  },
  {
    when: /^cannot be reached|^dropped/,
    code: "unreachable",
    fix: "Check `url`, and that the server is running.",
  },
];
const OTHER_FAILURE = {
  code: "failed",
  fix: "Check that `command` or `url` names an MCP server, and read that server's log.",
};

export async function examine(
  config: Config,
  state: State,
  timeoutMs: number,
  { person, userTokenOf }: Pick<Environment, "userTokenOf"> & { person?: Holder } = {},
): Promise<Checkup> {
  const redactor = new Redactor();
  const vault = new Vault(state.store.credentials, state.sealer);
  const environment = { limits: config.spec.limits, redactor, vault, userTokenOf, log: () => {} };
  const variables = withSecrets(config, variablesOf(state.folder), redactor);
  const pins = await readPins(config, state.store.settings);
  const offered = new Map<string, JsonObject>();

  // Every secret is known to the redactor before any server can echo one.
  const patients = Object.entries(config.spec.servers).map(([server, { headers, reads, writes }]) => {
    const names = Object.keys({ ...headers, ...reads?.headers, ...writes?.headers });
    const checkup: ServerCheckup = { server, headers: names, findings: [] };
    const reportAs =
      (code: string): Report =>
      (path, cause, fix) =>
        void checkup.findings.push({ code, ...config.placeOf(path), cause: redactor.text(cause), fix });
    const launch = resolveLaunch(config, server, variables, redactor, reportAs("configuration"));
    return { checkup, launch, reportAs };
  });

  const queue = patients
    .filter(({ checkup, launch }) => checkup.findings.length === 0 && launch.target.kind !== "functions")
    .values();
  const work = async (): Promise<void> => {
    for (const { checkup, launch, reportAs } of queue) {
      const { server } = launch;
      if (launch.target.kind === "postgres") {
        await checkDatabase(
          checkup,
          reportAs,
          config,
          { ...launch, target: launch.target, timeoutMs },
          redactor,
        );
        continue;
      }
      if (isWebLaunch(launch)) {
        const { definitions } = launch.target.web;
        checkup.tools = definitions.size;
        checkTools(config, server, definitions, undefined, reportAs);
        await checkHosts(launch, reportAs);
        continue;
      }
      const found = await probe(launch, environment, timeoutMs, person);
      if (found instanceof UpstreamFailure) {
        const { code, fix } = REMEDIES.find(({ when }) => when.test(found.message)) ?? OTHER_FAILURE;
        reportAs(code)(["servers", server], found.describe(server), fix);
        continue;
      }
      checkup.tools = toolNames(found).length;
      for (const [name, definition] of found) offered.set(`${server}.${name}`, definition);
      checkTools(config, server, found, pins, reportAs);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));

  const launches = new Map(patients.map(({ launch }) => [launch.server, launch]));
  return {
    servers: patients.map(({ checkup }) => checkup),
    findings: checkRules(config, launches, pins ?? offered),
  };
}

async function checkDatabase(
  checkup: ServerCheckup,
  reportAs: (code: string) => Report,
  ...database: Parameters<typeof setupFor>
): Promise<void> {
  const path = ["servers", checkup.server, "postgres"];
  try {
    const { faults, sql } = await setupFor(...database);
    const fix = `Have an administrator run the SQL that \`remit sql-setup ${checkup.server}\` prints.`;
    for (const fault of faults) reportAs("database_role")(path, fault, fix);
    if (faults.length > 0) checkup.sql = sql.join("\n");
    for (const key of await strayLabelKeys(...database)) {
      reportAs("database_label")(
        ["servers", checkup.server, "table_labels", key],
        `The database has no ${key}, so its labels are on nothing.`,
        "Spell it as the catalogue does.",
      );
    }
  } catch (error) {
    if (!(error instanceof UpstreamFailure)) throw error;
    reportAs("unreachable")(
      path,
      error.describe(checkup.server),
      "Check the URL, and that the database is running.",
    );
  }
}

/** Any request could be an operation, so it only resolves the names. */
async function checkHosts({ server, target }: WebLaunch, reportAs: (code: string) => Report): Promise<void> {
  const guard = new AddressGuard(target.web);
  const path = ["servers", server];
  const hosts = new Set(target.web.hosts.map((pattern) => splitPattern(pattern).host));
  for (const host of [...hosts].filter((name) => !isIP(name) && !/^[*[]/.test(name))) {
    await guard.resolve(host).catch((error: unknown) => {
      if (error instanceof AddressRefusal)
        reportAs("private_address")(
          path,
          `${host} resolves to ${error.address}, which is not public, so calls to it are refused.`,
          "If that is meant, list the address or its range in `private_addresses`.",
        );
      else reportAs("unreachable")(path, `${host} does not resolve: ${messageOf(error)}`, "Check the name.");
    });
  }
}

/** One deadline covers the start, the handshake and every page of the list. */
async function probe(
  launch: Launch,
  environment: Environment,
  timeoutMs: number,
  person: Holder | undefined,
): Promise<Definitions | UpstreamFailure> {
  let lastLine = "";
  const log = (line: string): void => {
    lastLine = line;
  };
  const upstreams = new Upstreams([launch], { ...environment, log });
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise<never>((_resolve, reject) => {
    const message = `did not list its tools within ${describeDuration(timeoutMs)}`;
    timer = setTimeout(
      () => reject(new UpstreamFailure("unsent", message, lastLine && `Its log ends: ${lastLine}`)),
      timeoutMs,
    );
  });
  try {
    return await Promise.race([upstreams.definitionsOf(launch.server, person), deadline]);
  } catch (error) {
    if (error instanceof UpstreamFailure) return error;
    throw error;
  } finally {
    clearTimeout(timer);
    await upstreams.close();
  }
}

function toolNames(offered: Definitions): string[] {
  return [...offered.keys()].filter((name) => name !== ABOUT_SERVER);
}

function checkTools(
  config: Config,
  server: string,
  offered: Definitions,
  pins: Pins | undefined,
  reportAs: (code: string) => Report,
): void {
  if (pins && !sameDefinition(pins.get(aboutId(server)), aboutServer(asObject(offered.get(ABOUT_SERVER))))) {
    const cause = `The instructions or capabilities of ${server} differ from their pin.`;
    reportAs("drift")(["servers", server], cause, "Review them with `remit pin`.");
  }
  for (const name of Object.keys(config.spec.servers[server]?.tools ?? {})) {
    const id = `${server}.${name}`;
    const path = ["servers", server, "tools", name];
    const definition = offered.get(name);
    if (!definition) {
      reportAs("tool_missing")(
        path,
        `The server ${server} has no tool "${name}".`,
        suggest(name, toolNames(offered)),
      );
      continue;
    }
    if (pins && !sameDefinition(pins.get(id), definition)) {
      const cause = `${id} ${pins.has(id) ? "differs from its pin" : "is not pinned"}, so it is withheld.`;
      reportAs("drift")(path, cause, "Review it with `remit pin`.");
    }
    try {
      compileSchema(asObject(definition.inputSchema));
    } catch (error) {
      const cause = `The schema of ${id} does not compile, so every call is refused: ${shorten(messageOf(error), 200)}`;
      reportAs("bad_schema")(path, cause, "Update the server, or remove the tool from `tools`.");
    }
  }
}

function checkRules(config: Config, launches: ReadonlyMap<string, Launch>, pins: Pins): Finding[] {
  try {
    const tools = [...new Policy(config, launches, pins).catalog.tools.values()];
    const lost = tools.filter(({ spec, base }) => spec.paths.length > 0 && base && !existsSync(base));
    return [...new Map(lost.map(({ server, base }) => [server, base]))].map(([server, base]) => ({
      code: "missing_folder",
      ...config.placeOf(["servers", server]),
      cause: `Relative paths for ${server} start from ${base}, which does not exist.`,
      fix: "Create the folder, or correct `base`.",
    }));
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.problems.map((problem) => ({ code: "rule", ...problem }));
  }
}
