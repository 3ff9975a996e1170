/** How to reach each server, with `${NAME}` filled in. Nothing else in Remit holds these values. */

import { resolve } from "node:path";
import type { Redactor } from "../model/secrets.ts";
import { MINUTE_MS } from "../model/time.ts";
import type { Config } from "./load.ts";
import { collectProblems, type Report } from "./problems.ts";
import type { ServerSpec } from "./schema.ts";
import { type Filler, filler, type Variables } from "./variables.ts";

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
  /** Absent where `headers` has the credential. */
  oauth?: OAuthSettings;
}

export interface FunctionTarget {
  kind: "functions";
  env: Record<string, string>;
  /** Where the functions will take relative paths from. */
  cwd: string;
}

export interface OAuthSettings {
  /** Otherwise the server is tried without a login until it asks for one. */
  required: boolean;
  scopes?: string[];
  client?: { client_id: string; client_secret?: string };
}

export interface Launch {
  server: string;
  target: CommandTarget | UrlTarget | FunctionTarget;
  isolation: NonNullable<ServerSpec["isolation"]>;
  timeoutMs: number;
  asks: ServerSpec["asks"];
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
  const target: Launch["target"] = spec.functions
    ? { kind: "functions", env: Object.freeze(fill.map(spec.env, "env")), cwd: process.cwd() }
    : spec.url === undefined
      ? commandTarget(spec, fill, config.folderOf(["servers", server]))
      : urlTarget(spec, fill);
  return {
    server,
    target,
    isolation: spec.isolation ?? "user",
    timeoutMs: spec.timeout ?? 2 * MINUTE_MS,
    asks: spec.asks,
  };
}

function commandTarget(spec: ServerSpec, fill: Filler, folder: string): CommandTarget {
  return {
    kind: "command",
    command: fill.text(spec.command ?? "", "command"),
    args: (spec.args ?? []).map((argument, index) => fill.text(argument, "args", index)),
    env: fill.map(spec.env, "env"),
    cwd: spec.cwd === "$workspace" ? process.cwd() : resolve(folder, fill.text(spec.cwd ?? ".", "cwd")),
  };
}

function urlTarget(spec: ServerSpec, fill: Filler): UrlTarget {
  const url = fill.url(spec.url ?? "", "url");
  const headers = fill.map(spec.headers, "headers");
  for (const [name, value] of Object.entries(headers)) {
    if (/[^\t -~]/.test(value)) {
      fill.report(
        ["headers", name],
        `The value of ${name} holds a character that HTTP cannot carry.`,
        "Use printable ASCII.",
      );
    }
  }
  if (!Object.keys(headers).some((name) => name.toLowerCase() === "authorization"))
    return { kind: "url", url, headers, oauth: oauthSettings(spec, fill) };
  if (spec.oauth)
    fill.report(["oauth"], "A login would replace the Authorization header.", "Remove one of the two.");
  return { kind: "url", url, headers };
}

function oauthSettings({ oauth }: ServerSpec, fill: Filler): OAuthSettings {
  if (typeof oauth !== "object") return { required: oauth === true };
  const { scopes, ...templates } = oauth;
  const { client_id, client_secret } = fill.map(templates, "oauth");
  if (client_secret && !client_id)
    fill.report(["oauth", "client_secret"], "This secret belongs to no client.", "Add `client_id`.");
  return { required: true, scopes, client: client_id ? { client_id, client_secret } : undefined };
}

/** The scripts and programs that the commands name. Whoever could edit one would get its server's secrets. */
export function programFiles(launches: Iterable<Launch>): string[] {
  return [...launches].flatMap(({ target }) => {
    if (target.kind !== "command") return [];
    const scripts = target.args.filter((argument) => /\.(?:[cm]?[jt]s|py|rb|sh|jar|php)$/i.test(argument));
    return [...(/[\\/]/.test(target.command) ? [target.command] : []), ...scripts].map((file) =>
      resolve(target.cwd, file),
    );
  });
}
