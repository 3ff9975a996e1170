/** How to reach each server, with `${NAME}` filled in. Nothing else in Remit holds these values. */
import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { own } from "../model/json.ts";
import type { Redactor } from "../model/secrets.ts";
import { MINUTE_MS } from "../model/time.ts";
import type { Config } from "./load.ts";
import { collectProblems, type Path, type Report } from "./problems.ts";
import type { ServerSpec } from "./schema.ts";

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
}

export interface Launch {
  server: string;
  target: CommandTarget | UrlTarget;
  isolation: NonNullable<ServerSpec["isolation"]>;
  timeoutMs: number;
}

export type Variables = Readonly<Record<string, string | undefined>>;

const REFERENCE = /\$\$(?=\{)|\$\{([^}]*)\}/g;
const CREDENTIAL_NAME = /auth|key|token|secret|passw|credential|cookie/i;
const PUBLIC_VARIABLES = new Set([
  "HOME",
  "USER",
  "USERNAME",
  "LOGNAME",
  "PATH",
  "PWD",
  "LANG",
  "TZ",
  "NODE_ENV",
]);

export function resolveLaunches(
  config: Config,
  variables: Variables,
  redactor: Redactor,
): Map<string, Launch> {
  return collectProblems(config.placeOf, (report) => {
    const servers = Object.entries(config.spec.servers);
    return new Map(
      servers.map(([server, spec]) => {
        const fill = filler(["servers", server], variables, redactor, report);
        const target =
          spec.url === undefined
            ? commandTarget(spec, fill, config.folderOf(["servers", server]))
            : urlTarget(spec, fill);
        return [
          server,
          { server, target, isolation: spec.isolation ?? "user", timeoutMs: spec.timeout ?? 2 * MINUTE_MS },
        ];
      }),
    );
  });
}

interface Filler {
  text(template: string, ...path: PropertyKey[]): string;
  map(templates: Record<string, string> | undefined, key: string): Record<string, string>;
  report: Report;
}

function filler(server: Path, variables: Variables, redactor: Redactor, reportAt: Report): Filler {
  const report: Report = (path, cause, fix) => reportAt([...server, ...path], cause, fix);
  const guard = (value: string, names: string): void => {
    // Masking "true", "8080" or a folder would damage results and protect nothing.
    const harmless =
      value.length < (CREDENTIAL_NAME.test(names) ? 4 : 8) || (isAbsolute(value) && existsSync(value));
    if (!harmless) redactor.add(value);
  };
  const text: Filler["text"] = (template, ...path) =>
    template.replace(REFERENCE, (reference, name: string | undefined) => {
      if (name === undefined) return "$";
      const value = own(variables, name)?.replace(/\r?\n$/, "");
      if (!/^[A-Za-z_]\w*$/.test(name)) {
        report(
          path,
          `${reference} does not name a variable.`,
          "Write ${NAME}, or $${ for the characters themselves.",
        );
      } else if (!value) {
        report(path, `The environment variable ${name} is not set.`, `Set ${name} where Remit starts.`);
      } else if (!PUBLIC_VARIABLES.has(name)) {
        guard(value, `${name} ${String(path.at(-1))}`);
      }
      return value || "0";
    });
  const map: Filler["map"] = (templates = {}, key) =>
    Object.fromEntries(
      Object.entries(templates).map(([name, template]) => {
        const literalCredential = CREDENTIAL_NAME.test(name) && !template.includes("${");
        if (literalCredential) guard(template.replace(/^(?:Bearer|Basic|Token) +/i, ""), "");
        return [name, text(template, key, name)];
      }),
    );
  return { text, map, report };
}

function commandTarget(spec: ServerSpec, fill: Filler, folder: string): CommandTarget {
  return {
    kind: "command",
    command: fill.text(spec.command ?? "", "command"),
    args: (spec.args ?? []).map((argument, index) => fill.text(argument, "args", index)),
    env: fill.map(spec.env, "env"),
    cwd: resolve(folder, fill.text(spec.cwd ?? ".", "cwd")),
  };
}

function urlTarget(spec: ServerSpec, fill: Filler): UrlTarget {
  const url = URL.parse(fill.text(spec.url ?? "", "url"));
  if (!url || !/^https?:$/.test(url.protocol)) {
    fill.report(["url"], "This is not an http or https URL.", "Write it as https://example.com/mcp.");
  } else if (url.username || url.password) {
    fill.report(
      ["url"],
      "A user name or password in the URL is never sent.",
      "Put it in an Authorization header.",
    );
  }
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
  return { kind: "url", url: url ?? new URL("about:invalid"), headers };
}
