/** How to reach each server, with `${NAME}` filled in. Nothing else in Remit holds these values. */

import { resolve } from "node:path";
import { unescape as unescapeUrl } from "node:querystring";
import { endpointOf, isPrivateTransport, normalHostPattern } from "../model/hosts.ts";
import type { JsonObject } from "../model/json.ts";
import type { Redactor } from "../model/secrets.ts";
import { searchPathOf } from "../model/sql-tools.ts";
import { MINUTE_MS } from "../model/time.ts";
import { authorizersOf, isAuthorization, issuerFor } from "./credential-references.ts";
import type { CredentialSpec, Side, TokenRequestSpec } from "./credential-schema.ts";
import type { Config } from "./load.ts";
import { type WebhookTarget, webhookOf } from "./notice-targets.ts";
import { ownDefinitions } from "./own-tools.ts";
import { collectProblems, type Report } from "./problems.ts";
import type { ServerSpec } from "./schema.ts";
import { type Filler, filler, type Variables } from "./variables.ts";

const DEFAULT_RESPONSE_BYTES = 4 * 1024 * 1024;

export interface CommandTarget {
  kind: "command";
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
}

export interface UrlTarget {
  kind: "url";
  url: URL;
  headers: Record<string, string>;
  /** Absent where `headers` or `token` gives the credential. */
  oauth?: OAuthSettings;
  token?: TokenSettings;
  /** Present for an HTTP API, as opposed to an MCP endpoint. */
  web?: WebSettings;
}

export interface FetchTarget {
  kind: "fetch";
  web: WebSettings;
}

export interface WebSettings {
  tools: ServerSpec["tools"];
  definitions: ReadonlyMap<string, JsonObject>;
  /** Patterns for all the hosts that a request may go to. */
  hosts: string[];
  privateAddresses: string[];
  responseBytes: number;
}

export interface FunctionTarget {
  kind: "functions";
  env: Record<string, string>;
  /** Where the functions will take relative paths from. */
  cwd: string;
}

export interface PostgresTarget {
  kind: "postgres";
  url: string;
  searchPath: string[];
  changes?: WebhookTarget;
}

export interface OAuthSettings {
  /** Otherwise the server is tried without a login until it asks for one. */
  required: boolean;
  perUser?: boolean;
  /** Set for a login that serves reads or writes alone. */
  side?: Side;
  scopes?: string[];
  client?: { client_id: string; client_secret?: string };
}

export interface TokenSettings {
  /** Set where it is got for the token of the run's user, rather than for the client alone. */
  exchanges?: { issuer: string | undefined; tokenType: string };
  url: URL;
  clientId: string;
  clientSecret: string;
  clientAuth: TokenRequestSpec["client_auth"];
  parameters: Record<string, string>;
}

/** One place where credentials are written: the server itself, or its `reads` or `writes`. */
interface Layer {
  spec: CredentialSpec;
  fill: Filler;
  side?: Side;
}

export interface Launch {
  server: string;
  target: CommandTarget | UrlTarget | FunctionTarget | PostgresTarget | FetchTarget;
  isolation: NonNullable<ServerSpec["isolation"]>;
  timeoutMs: number;
  asks: ServerSpec["asks"];
  /** Where reads and writes have separate credentials, this launch is for the reads. */
  writes?: { launch: Launch; tools: string[] };
}

export function resolveLaunches(
  config: Config,
  variables: Variables,
  redactor: Redactor,
): Map<string, Launch> {
  const servers = Object.keys(config.spec.servers);
  return collectProblems(
    config.placeOf,
    (report) =>
      new Map(servers.map((server) => [server, resolveLaunch(config, server, variables, redactor, report)])),
  );
}

/** If it reports a problem, the launch must not be started. */
export function resolveLaunch(
  config: Config,
  server: string,
  variables: Variables,
  redactor: Redactor,
  report: Report,
): Launch {
  const spec = config.spec.servers[server] as ServerSpec;
  const fill = filler(["servers", server], variables, redactor, report);
  const changes =
    spec.changes &&
    webhookOf(
      filler(["servers", server, "changes"], variables, redactor, report),
      spec.changes.webhook,
      spec.changes.secret,
      redactor,
    );
  const launchFor = (side: Side): Launch => {
    const layers: Layer[] = [{ spec, fill }];
    const own = spec[side];
    if (own)
      layers.push({ spec: own, fill: filler(["servers", server, side], variables, redactor, report), side });
    const target: Launch["target"] = spec.functions
      ? { kind: "functions", env: Object.freeze(fill.map(spec.env, "env")), cwd: process.cwd() }
      : spec.postgres !== undefined
        ? postgresTarget(spec, fill, redactor, changes)
        : spec.fetch
          ? { kind: "fetch", web: webSettings(spec, spec.fetch.destinations, config) }
          : spec.http !== undefined
            ? apiTarget(spec, fill, layers, config)
            : spec.url === undefined
              ? commandTarget(spec, fill, layers, config.folderOf(["servers", server]))
              : urlTarget(fill.url(spec.url, "url"), layers, config);
    return {
      server,
      target,
      isolation: spec.isolation ?? (target.kind === "url" && target.token?.exchanges ? "run" : "user"),
      timeoutMs:
        spec.timeout ?? (target.kind === "postgres" || "web" in target ? MINUTE_MS / 2 : 2 * MINUTE_MS),
      asks: spec.asks,
    };
  };
  if (!spec.reads && !spec.writes) return launchFor("reads");
  const tools = Object.keys(spec.tools).filter((name) => spec.tools[name]?.effect !== "read");
  return { ...launchFor("reads"), writes: { launch: launchFor("writes"), tools } };
}

function commandTarget(spec: ServerSpec, fill: Filler, layers: Layer[], folder: string): CommandTarget {
  return {
    kind: "command",
    command: fill.text(spec.command ?? "", "command"),
    args: (spec.args ?? []).map((argument, index) => fill.text(argument, "args", index)),
    env: Object.assign({}, ...layers.map((layer) => layer.fill.map(layer.spec.env, "env"))),
    cwd: spec.cwd === "$workspace" ? process.cwd() : resolve(folder, fill.text(spec.cwd ?? ".", "cwd")),
  };
}

function postgresTarget(
  spec: ServerSpec,
  fill: Filler,
  redactor: Redactor,
  changes?: WebhookTarget,
): PostgresTarget {
  const url = fill.text(spec.postgres ?? "", "postgres");
  // A variable that is not set has been reported already.
  if (url !== "0" && !/^postgres(?:ql)?:\/\//.test(url))
    fill.report(["postgres"], "This is not a PostgreSQL URL.", "Write it as postgres://USER@HOST/DATABASE.");
  // A shorter password, such as "postgres", would be masked in ordinary rows.
  const password = URL.parse(url)?.password ?? "";
  if (password.length >= 12) redactor.add(unescapeUrl(password));
  return { kind: "postgres", url, searchPath: searchPathOf(spec), changes };
}

function apiTarget(spec: ServerSpec, fill: Filler, layers: Layer[], config: Config): UrlTarget {
  const url = fill.url(spec.http ?? "", "http");
  for (const [name, { request }] of Object.entries(spec.tools)) {
    for (const key of Object.keys(request?.query ?? {}).filter((given) => url.searchParams.has(given)))
      fill.report(["tools", name], `The base URL already sets "${key}".`, "Remove it from one of the two.");
  }
  const endpoint = endpointOf(url.origin);
  const hosts = [...(endpoint ? [`${endpoint.host}:${endpoint.port}`] : []), ...(spec.redirects ?? [])];
  return { ...urlTarget(url, layers, config), oauth: undefined, web: webSettings(spec, hosts, config) };
}

function webSettings(spec: ServerSpec, hosts: string[], config: Config): WebSettings {
  return {
    tools: spec.tools,
    definitions: ownDefinitions(spec) ?? new Map(),
    hosts: hosts.flatMap((pattern) => normalHostPattern(pattern) ?? []),
    privateAddresses: spec.private_addresses ?? [],
    // A result holds JSON twice: as text, and structured.
    responseBytes: Math.min(
      spec.response_bytes ?? DEFAULT_RESPONSE_BYTES,
      Math.floor(config.spec.limits.result_bytes / 2),
    ),
  };
}

/** The last layer that has a way to fill the Authorization header decides it. */
function urlTarget(url: URL, layers: Layer[], config: Config): UrlTarget {
  const decider = layers.findLast(({ spec }) => authorizersOf(spec).length > 0);
  const headers = Object.fromEntries(
    layers.flatMap((layer) =>
      headersOf(layer).filter(([name]) => layer === decider || !isAuthorization(name)),
    ),
  );
  const target: UrlTarget = { kind: "url", url, headers };
  if (!decider) return { ...target, oauth: { required: false } };
  if (decider.spec.oauth) return { ...target, oauth: oauthSettings(decider) };
  return { ...target, token: tokenSettings(decider, url, config) };
}

function headersOf({ spec, fill }: Layer): [string, string][] {
  const headers = Object.entries(fill.map(spec.headers, "headers"));
  for (const [name, value] of headers) {
    if (/[^\t -~]/.test(value)) {
      fill.report(
        ["headers", name],
        `The value of ${name} holds a character that HTTP cannot carry.`,
        "Use printable ASCII.",
      );
    }
  }
  return headers;
}

function oauthSettings({ spec: { oauth }, fill, side }: Layer): OAuthSettings {
  if (typeof oauth !== "object") return { required: true, side };
  const { scopes, per, ...templates } = oauth;
  const { client_id, client_secret } = fill.map(templates, "oauth");
  if (client_secret && !client_id)
    fill.report(["oauth", "client_secret"], "This secret belongs to no client.", "Add `client_id`.");
  const client = client_id ? { client_id, client_secret } : undefined;
  return { required: true, perUser: per === "user", side, scopes, client };
}

function tokenSettings({ spec, fill }: Layer, server: URL, config: Config): TokenSettings | undefined {
  const key = spec.token_exchange ? "token_exchange" : "client_credentials";
  const written = spec[key];
  if (!written) return undefined;
  const {
    token_url,
    client_auth,
    scopes,
    client_id: id,
    client_secret: secret,
    resource,
    audience,
  } = written;
  const templates = {
    client_id: id,
    client_secret: secret,
    ...(resource && { resource }),
    ...(audience && { audience }),
  };
  const exchange = spec.token_exchange;
  const url = fill.url(token_url, key, "token_url");
  for (const [place, { protocol, href }] of [
    ["token_url", url],
    ["url", server],
  ] as const) {
    if (protocol === "http:" && !isPrivateTransport(href))
      fill.report(
        [key],
        `Over http, \`${place}\` would expose the credential.`,
        "Use https, except on loopback.",
      );
  }
  const { client_id = "", client_secret = "", ...parameters } = fill.map(templates, key);
  // The query may hold a secret, which is none of the authorization server's business.
  if (!parameters.audience) parameters.resource ??= server.origin + server.pathname;
  if (scopes) parameters.scope = scopes.join(" ");
  return {
    exchanges: exchange && {
      issuer: issuerFor(config.spec.identity, exchange.issuer),
      tokenType: exchange.subject_token_type,
    },
    url,
    clientId: client_id,
    clientSecret: client_secret,
    clientAuth: client_auth,
    parameters,
  };
}

/** The scripts and programs that the commands name. Whoever could edit one would get its server's secrets. */
export function programFiles(config: Config, launches: Iterable<Launch>): string[] {
  const programs = [
    ...[...launches].flatMap(({ target }) => (target.kind === "command" ? target : [])),
    ...Object.values(config.spec.secrets).flatMap(({ command, args = [] }) =>
      command ? { command, args, cwd: config.folder } : [],
    ),
  ];
  return programs.flatMap(({ command, args, cwd }) => {
    const scripts = args.filter((argument) => /\.(?:[cm]?[jt]s|py|rb|sh|jar|php)$/i.test(argument));
    return [...(/[\\/]/.test(command) ? [command] : []), ...scripts].map((file) => resolve(cwd, file));
  });
}
