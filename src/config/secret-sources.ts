/** The values of `secrets:`. No error here quotes a value, or anything that a program printed. */
import { resolve } from "node:path";
import spawn from "cross-spawn";
import { own } from "../model/json.ts";
import type { Redactor } from "../model/secrets.ts";
import { describeDuration, SECOND_MS } from "../model/time.ts";
import type { SecretSpec } from "./credential-schema.ts";
import type { Config } from "./load.ts";
import { ConfigError } from "./problems.ts";
import { expandHome } from "./real-path.ts";
import { readTextFile } from "./text-file.ts";
import { SHORTEST_CREDENTIAL, type Variables } from "./variables.ts";

const COMMAND_MS = 10 * SECOND_MS;
const MOST_BYTES = 64 * 1024;

type Failure = (cause: string, fix: string) => ConfigError;

/**
 * `outer` with the declared secrets in front. Reading one may throw a ConfigError. A program runs once, and only
 * if its secret is used; a file is read each time, so that it can be rotated.
 */
export function withSecrets(
  config: Config,
  outer: Variables,
  redactor: Redactor,
  { runsPrograms = true } = {},
): Variables {
  const variables = { ...outer };
  for (const [name, spec] of Object.entries(config.spec.secrets)) {
    const fail: Failure = (cause, fix) =>
      new ConfigError({ cause: `The secret ${name} (${config.sourceOf(["secrets", name])}) ${cause}.`, fix });
    let printed: string | ConfigError | undefined;
    const read = (): string => {
      if (spec.env) return fromEnvironment(spec.env, outer, fail);
      if (spec.file) return fromFile(pathOf(config, spec.file), fail);
      if (!runsPrograms) throw fail("comes from a program", "This command runs none.");
      printed ??= fromCommand(spec, config.folder, fail);
      if (printed instanceof ConfigError) throw printed;
      return printed;
    };
    const get = (): string => {
      const text = read();
      if (Buffer.byteLength(text) > MOST_BYTES) throw tooLong(fail);
      const value = text.replace(/[\r\n]+$/, "");
      if (!value) throw fail("is empty", "Check its source.");
      if (value.includes("\0")) throw fail("holds a NUL character", "Store it as UTF-8 text.");
      if (value.length >= SHORTEST_CREDENTIAL) redactor.add(value);
      return value;
    };
    Object.defineProperty(variables, name, { get, enumerable: true });
  }
  return variables;
}

export function secretFiles(config: Config): string[] {
  return Object.values(config.spec.secrets).flatMap(({ file }) => (file ? pathOf(config, file) : []));
}

function pathOf({ folder }: Config, file: string): string {
  return resolve(folder, expandHome(file));
}

function tooLong(fail: Failure): ConfigError {
  return fail(`is longer than ${MOST_BYTES} bytes`, "Have its source give the secret alone.");
}

function fromEnvironment(name: string, outer: Variables, fail: Failure): string {
  const value = own(outer, name);
  if (value === undefined) throw fail(`needs the variable ${name}`, `Set ${name} where Remit starts.`);
  return value;
}

function fromFile(path: string, fail: Failure): string {
  const text = readTextFile(path);
  if (text === undefined) throw fail(`needs the file ${path}`, "Create it, or correct `file`.");
  return text;
}

function fromCommand(spec: SecretSpec, cwd: string, fail: Failure): string | ConfigError {
  const { command = "", args = [], timeout = COMMAND_MS } = spec;
  const { error, status, signal, stdout } = spawn.sync(command, args, {
    cwd,
    timeout,
    killSignal: "SIGKILL",
    maxBuffer: MOST_BYTES,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "ignore"],
  });
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  if (code === "ENOBUFS") return tooLong(fail);
  if (code === "ETIMEDOUT")
    return fail(
      `did not come within ${describeDuration(timeout)}`,
      "Raise `timeout`. The program gets no input.",
    );
  if (error)
    return fail(
      `needs ${command}, which cannot be started (${code})`,
      "Name the program alone in `command`, and the rest in `args`: there is no shell.",
    );
  if (status === 0) return stdout;
  return fail(
    `did not come: ${command} ended with ${signal ?? `status ${status}`}`,
    "Run it by hand. What it printed is not shown, as that may hold the secret.",
  );
}
