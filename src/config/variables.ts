/** Fills in `${NAME}`, and tells the redactor each value that may be a secret. */
import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { own } from "../model/json.ts";
import type { Redactor } from "../model/secrets.ts";
import { ConfigError, type Path, type Report } from "./problems.ts";

export type Variables = Readonly<Record<string, string | undefined>>;

export const SHORTEST_CREDENTIAL = 4;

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

export interface Filler {
  text(template: string, ...path: PropertyKey[]): string;
  map(templates: Record<string, string> | undefined, key: string): Record<string, string>;
  url(template: string, ...path: string[]): URL;
  report: Report;
}

export function filler(owner: Path, variables: Variables, redactor: Redactor, reportAt: Report): Filler {
  const report: Report = (path, cause, fix) => reportAt([...owner, ...path], cause, fix);
  const guard = (value: string, names: string): void => {
    // Masking "true", "8080" or a folder would damage results and protect nothing.
    const harmless =
      value.length < (CREDENTIAL_NAME.test(names) ? SHORTEST_CREDENTIAL : 8) ||
      (isAbsolute(value) && existsSync(value));
    if (!harmless) redactor.add(value);
  };
  const text: Filler["text"] = (template, ...path) =>
    template.replace(REFERENCE, (reference, name: string | undefined) => {
      if (name === undefined) return "$";
      let value: string | undefined;
      try {
        value = own(variables, name)?.replace(/\r?\n$/, "");
      } catch (error) {
        if (!(error instanceof ConfigError)) throw error;
        for (const { file, cause, fix } of error.problems)
          report(path, file ? `${file}: ${cause}` : cause, fix);
        return "0";
      }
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
  const url: Filler["url"] = (template, ...path) => {
    const parsed = URL.parse(text(template, ...path));
    if (!parsed || !/^https?:$/.test(parsed.protocol)) {
      report(path, "This is not an http or https URL.", "Write it as https://example.com/path.");
    } else if (parsed.username || parsed.password) {
      report(path, "A user name or password in the URL is never sent.", "Put it in an Authorization header.");
    }
    return parsed ?? new URL("about:invalid");
  };
  return { text, map, url, report };
}
